"""The mathematical functions on floats."""
