"""Finds the capabilities, the extensions and the version that a module needs."""
