"""Turns legal IR into SPIR-V's words."""
