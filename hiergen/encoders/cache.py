"""Embeddings kept on disk, by the digests of their encoder and their text. The texts themselves are not kept."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from hashlib import blake2b

import numpy as np

from hiergen.arrays import Array, blocks
from hiergen.storage.files import user_folder

MOST_TEXTS = 1_000_000  # the oldest go first

_SAVED_TOGETHER = 8192  # so that an interruption loses little
_ASKED_TOGETHER = 500


def cached(digest: str, texts: Sequence[str], encode: Callable[[list[str]], Array]) -> Array:
    """Embeddings of length 1, in half precision whether or not they were found. Each text is encoded once."""
    keys, found = _look_up(digest, texts)
    missing = sorted((text for text, key in keys.items() if key not in found), key=len)
    for some in (missing[part] for part in blocks(len(missing), _SAVED_TOGETHER)):
        vectors = encode(some)
        vectors = (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)).astype(np.float16)
        found |= (new := {keys[text]: vector.tobytes() for text, vector in zip(some, vectors, strict=True)})
        with suppress(OSError, sqlite3.Error), _database() as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", new.items())
            database.execute("DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [MOST_TEXTS])
    return np.frombuffer(b"".join(found[keys[text]] for text in texts), np.float16).reshape(len(texts), -1)


def unknown(digest: str, texts: Sequence[str]) -> list[str]:
    keys, found = _look_up(digest, texts)
    return [text for text, key in keys.items() if key not in found]


def _look_up(digest: str, texts: Sequence[str]) -> tuple[dict[str, bytes], dict[bytes, bytes]]:
    """Each text's key, and the vectors of the keys that are known."""
    keys = {
        text: blake2b(text.encode(errors="replace"), digest_size=16, key=digest.encode()).digest() for text in texts
    }
    found: dict[bytes, bytes] = {}
    with suppress(OSError, sqlite3.Error), _database() as database:  # with nowhere to write, there is no cache
        wanted = list(keys.values())
        for part in (wanted[part] for part in blocks(len(wanted), _ASKED_TOGETHER)):
            found.update(database.execute(f"SELECT * FROM vectors WHERE key IN ({','.join('?' * len(part))})", part))
    return keys, found


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    folder = user_folder("XDG_CACHE_HOME", ".cache") / "embeddings"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "vectors.sqlite")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB)")
        yield database
