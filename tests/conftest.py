import os
import sys
from pathlib import Path

import pytest

# Helpers that several test files share, and that the tests' child processes import too.
sys.path.insert(0, str(Path(__file__).parent / "support"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the user's cache out of the tests. WACO_TEST_CACHE names one to reuse between runs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "WACO_CACHE_DIR", os.environ.get("WACO_TEST_CACHE") or str(tmp_path_factory.mktemp("cache"))
        )
        yield
