import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(pytestconfig):
    """Tests neither read nor fill the user's cache. Only compiled kernels outlive a run."""
    folder = pytestconfig.cache.mkdir("rxcore")
    os.environ["RXCORE_CACHE_DIR"] = str(folder)
    shutil.rmtree(folder / "arrays", ignore_errors=True)
    return folder


@pytest.fixture
def empty_cache(private_cache):
    from rxcore.runtime import memory

    memory.clear()
    shutil.rmtree(private_cache / "arrays", ignore_errors=True)
    return private_cache


@pytest.fixture(scope="session")
def data():
    return Path(__file__).parent / "data"
