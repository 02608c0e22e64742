"""Telling whether two installations would compute the same thing."""

import hashlib
from functools import cache
from pathlib import Path

import hiergen

# A worker that exits with this would fail the same way anywhere, so its job is not tried again.
HOPELESS = 65

_LAYERS = ("storage", "options", "tree", "solvers", "models", "search")


@cache
def version() -> str:
    """The release, and a digest of the code that jobs run, since one release may span many commits."""
    from importlib.metadata import version as release  # slow to import, and `status` has no use for it

    package = Path(hiergen.__file__).parent
    digest = hashlib.sha256()
    for folder in (*(package / name for name in _LAYERS), Path(__file__).parent):
        for source in sorted(folder.rglob("*.py")):
            digest.update(source.read_bytes())
    return f"{release('hiergen')}+{digest.hexdigest()[:8]}"
