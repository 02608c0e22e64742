"""Telling whether two installations would compute the same thing."""

import hashlib
from functools import cache
from pathlib import Path

import hiergen

# A worker that exits with this would fail the same way anywhere, so its job is not tried again.
HOPELESS = 65


@cache
def version() -> str:
    """The release, and a digest of its code, since one release may span many commits."""
    from importlib.metadata import version as release  # slow to import, and `status` has no use for it

    package, worker = Path(hiergen.__file__).parent, Path(__file__).parent  # installed, one is inside the other
    outside = (package / name for name in ("condor", "templates", "worker"))
    own = set(package.rglob("*.py")).difference(*(folder.rglob("*.py") for folder in outside))
    digest = hashlib.sha256()
    for source in (*sorted(own), *sorted(worker.glob("*.py"))):
        digest.update(source.read_bytes())
    return f"{release('hiergen')}+{digest.hexdigest()[:8]}"
