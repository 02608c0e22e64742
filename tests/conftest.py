import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["HIERGEN_ENCODER"] = "none"  # the tests of encoders name their own, so that none needs a network

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    if "HIERGEN_DATA" not in os.environ:
        pytest.skip("HIERGEN_DATA does not name a folder of real data sets")
    return Path(os.environ["HIERGEN_DATA"])


@pytest.fixture
def command(tmp_path):
    """Run the command line as a user would, in a scratch folder."""

    def run(*arguments):
        words = [sys.executable, "-m", "hiergen", *map(str, arguments)]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run
