import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYERS = [
    "storage", "options", "tree", "data", "encoders", "features", "solvers", "models", "search", "report",
    "worker", "run", "estimators", "server", "cli",
]  # fmt: skip


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    sources = [*ROOT.glob(f"{layer}/*.py"), *ROOT.glob(f"hiergen/{layer}.py"), *ROOT.glob(f"hiergen/{layer}/**/*.py")]
    used = {name for path in sources for name in re.findall(r"(?:from|import) hiergen\.(\w+)", path.read_text("utf-8"))}
    assert used
    assert used.isdisjoint(LAYERS[LAYERS.index(layer) + 1 :])
    assert used.isdisjoint({"data", "features"}) or layer not in ("solvers", "search")


def test_the_command_line_starts_without_the_heavy_libraries():
    code = "import sys, hiergen.cli, hiergen.run.status; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"sklearn", "numba", "pandas", "scipy"}.isdisjoint(loaded)


def test_a_job_starts_without_the_readers_libraries():
    loaded = subprocess.check_output([sys.executable, "-c", "import sys, hiergen.worker.tasks; print(*sys.modules)"])
    assert {b"sklearn", b"pandas", b"pyarrow"}.isdisjoint(loaded.split())
