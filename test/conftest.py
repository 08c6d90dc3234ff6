import os

os.environ["SPV2LLVM_CACHE"] = ""  # tests neither read nor fill the user's compile cache
