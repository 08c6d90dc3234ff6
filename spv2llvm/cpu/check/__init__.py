"""The checker: what a checked kernel is told to report, and the runtime that finds its races.

docs/checking.md says what is found, and docs/architecture.md how.
"""
