from spv2llvm.cli import run

run()
