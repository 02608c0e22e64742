"""Telling whether two installations would compute the same thing."""

import hashlib
from functools import cache
from pathlib import Path

import hiergen

# A worker that exits with this would fail the same way anywhere, so its job is not tried again.
HOPELESS = 65


@cache
def version() -> str:
    """The release, and a digest of the code that jobs run, since one release may span many commits."""
    from importlib.metadata import version as release  # slow to import, and `status` has no use for it

    package = Path(hiergen.__file__).parent
    digest = hashlib.sha256()
    for folder in (package / "tree", package / "learn", package / "search", Path(__file__).parent):
        for source in sorted(folder.glob("*.py")):
            digest.update(source.read_bytes())
    return f"{release('hiergen')}+{digest.hexdigest()[:8]}"
