"""Work done once and remembered, within a memory budget, and the part of it that other jobs can reuse."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from hashlib import blake2b
from itertools import compress, pairwise, repeat
from operator import not_
from typing import Self

import numpy as np

from hiergen.arrays import Array
from hiergen.storage.schema import stored

KEY_BYTES = 16
_CACHE_BYTES = 2**30
_MEMO_BYTES = 64 * 2**20
_ENTRY_OVERHEAD = 200  # bytes that Python spends on a key, a value and their place in a dict


def digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=KEY_BYTES).digest()


def pair_keys(names: list[bytes], pairs: Array) -> list[bytes]:
    """A key for each ordered pair of names, from only two digests a name."""
    halves = np.frombuffer(b"".join(blake2b(name, digest_size=2 * KEY_BYTES).digest() for name in names), np.uint64)
    as_first, as_second = halves.reshape(len(names), 2, -1).transpose(1, 0, 2)
    keys = as_first.take(pairs[:, 0], axis=0) ^ as_second.take(pairs[:, 1], axis=0)
    return keys.view(f"V{KEY_BYTES}").ravel().tolist()


@stored("memo")
@dataclass(frozen=True)
class Memo:
    """Cache entries packed for the journey to another job, oldest first."""

    keys: Array
    values: Array
    ends: Array

    @classmethod
    def pack(cls, entries: dict[bytes, bytes]) -> Self:
        ends = np.cumsum([0, *map(len, entries.values())])
        keys, values = (np.frombuffer(b"".join(part), np.uint8) for part in (entries, entries.values()))
        return cls(keys.reshape(-1, KEY_BYTES), values, ends)

    def entries(self) -> Iterable[tuple[bytes, bytes]]:
        values = self.values.tobytes()
        spans = pairwise(self.ends.tolist())
        return zip(map(bytes, self.keys), (values[start:end] for start, end in spans), strict=True)


def merge_memos(memos: Iterable[Memo]) -> Memo:
    """One memo of bounded size; later memos count as more recent."""
    recent = Recent(_MEMO_BYTES)
    for memo in memos:
        for key, value in memo.entries():
            recent.put(key, value)
    return Memo.pack(recent.old | recent.young)


class Recent:
    """A map that forgets what has not been put for a while: when its young half is full, the old half goes."""

    def __init__(self, budget: int) -> None:
        self.young: dict[bytes, bytes] = {}
        self.old: dict[bytes, bytes] = {}
        self._room = self._half = budget // 2

    def put(self, key: bytes, value: bytes) -> None:
        if key not in self.young:
            self.young[key] = value
            self._room -= len(value) + _ENTRY_OVERHEAD
            if self._room < 0:
                self.old, self.young, self._room = self.young, {}, self._half


class Cache:
    """Threads may share a cache, and then wait for each other rather than do the same work twice."""

    def __init__(self, budget: int = _CACHE_BYTES) -> None:
        self._entries = Recent(budget)
        self._shared = Recent(_MEMO_BYTES)
        self._in_progress: dict[bytes, threading.Lock] = {}

    def peek(self, key: bytes, *, share: bool) -> bytes | None:
        value = self._entries.young.get(key)
        if value is None:
            value = self._entries.old.get(key)
        if value is not None:
            self._keep(key, value, share)
        return value

    def get(self, key: bytes, compute: Callable[[], bytes], *, share: bool) -> bytes:
        """`share` says that the value is worth sending to other jobs: it is small, or slow to compute."""
        value = self.peek(key, share=share)
        if value is None:
            with self._in_progress.setdefault(key, threading.Lock()):
                value = self.peek(key, share=share)
                if value is None:
                    self._keep(key, value := compute(), share)
                self._in_progress.pop(key, None)
        return value

    def get_all(self, keys: list[bytes], compute: Callable[[list[int]], Iterable[bytes]]) -> list[bytes]:
        """For many values that are quick to compute, and never empty. `compute` is given the places of the missing."""
        values = list(map(self._entries.young.get, keys, repeat(b"")))
        places = list(compress(range(len(keys)), map(not_, values)))
        for place in places:
            values[place] = self._entries.old.get(keys[place], b"")
        missing = [place for place in places if not values[place]]
        for place, value in zip(missing, compute(missing), strict=True):
            values[place] = value
        for place in places:
            self._entries.put(keys[place], values[place])
        return values

    def learned(self) -> Memo:
        return Memo.pack(self._shared.old | self._shared.young)

    def recall(self, memo: Memo) -> None:
        for key, value in memo.entries():
            self._entries.put(key, value)

    def _keep(self, key: bytes, value: bytes, share: bool) -> None:
        self._entries.put(key, value)
        if share:
            self._shared.put(key, value)
