"""Replaces the types and operations that SPIR-V lacks."""
