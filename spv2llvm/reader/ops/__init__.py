"""The handlers of SPIR-V's instructions, with a file for each family."""
