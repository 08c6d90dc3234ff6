import os

os.environ["SPV2LLVM_CACHE"] = ""  # tests neither read nor fill the user's compile cache
os.environ["SPV2LLVM_VERIFY"] = "1"  # after each pass
