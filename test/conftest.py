import os
import zlib

import pytest

os.environ["SPV2LLVM_CACHE"] = ""  # tests neither read nor fill the user's compile cache
os.environ["SPV2LLVM_VERIFY"] = "1"  # after each pass
TIERS = ("quick", "hot")


@pytest.fixture(autouse=True)
def tier(request, monkeypatch):
    """Half of the tests run a first launch's code, and half a hot kernel's.

    A test that is marked `both_tiers` runs each. SPV2LLVM_TIER chooses for all the others.
    """
    usual = os.environ.get("SPV2LLVM_TIER", TIERS[zlib.crc32(request.node.name.encode()) % 2])
    monkeypatch.setenv("SPV2LLVM_TIER", getattr(request, "param", usual))


def pytest_configure(config):
    config.addinivalue_line("markers", "both_tiers: runs with quick code, and with hot code")
    config.addinivalue_line("markers", "linux: tools/test-systems leaves it out")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_tiers"):
        metafunc.parametrize("tier", TIERS, indirect=True)
