"""`-O`: LLVM's optimiser, held to what is safe and portable on a GPU."""
