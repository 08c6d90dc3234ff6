"""Cooperative matrices.

A matrix lies row by row in local memory, and a value of a matrix type is its offset there. So a
product, a load or a store is one call for the whole subgroup, of a routine that is vectorised for
the CPU and not for the subgroup. Everything else is a loop in which each invocation takes its own
elements.
"""
