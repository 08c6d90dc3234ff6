"""What llvmlite lacks: lean values, a parser, and control-flow tools. Knows nothing of SPIR-V."""
