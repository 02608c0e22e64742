import io
import os
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings

from hiergen.cli import main
from hiergen.solvers.native import load_numba

load_numba()  # before a test imports LibSVM, so that this process shares its compiled code with the commands

os.environ["HIERGEN_ENCODER"] = "none"  # the tests of encoders name their own, so that none needs a network

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    if "HIERGEN_DATA" not in os.environ:
        pytest.skip("HIERGEN_DATA does not name a folder of real data sets")
    return Path(os.environ["HIERGEN_DATA"])


@pytest.fixture
def process(tmp_path):
    """Run the command line as a user would, in a scratch folder."""

    def run(*arguments):
        words = [sys.executable, "-m", "hiergen", *map(str, arguments)]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


@pytest.fixture
def command(tmp_path):
    """The same in this process, which spares two seconds of imports."""

    def run(*arguments):
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        with (
            chdir(tmp_path),
            patch.multiple(sys, argv=["hiergen", *map(str, arguments)], stdout=out, stderr=err),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        code = ended.value.code
        err.write(f"{code}\n" if isinstance(code, str) else "")
        texts = (stream.buffer.getvalue().decode() for stream in (out, err))
        return subprocess.CompletedProcess(arguments, 1 if isinstance(code, str) else code or 0, *texts)

    return run
