"""What compiled code needs: LLVM's code generator, the cache and the thread pool."""
