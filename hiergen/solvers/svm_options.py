"""LibSVM's training options, read from the string that `svm-train` would take."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, Self

from hiergen.errors import InputError
from hiergen.solvers.kernels import KINDS, Kernel
from hiergen.storage.schema import stored

# flag: (default, test of a value, what the test asks for)
_FLAGS: dict[str, Any] = {
    "-s": (0, lambda value: value in (0, 1), "0 (C-SVC) or 1 (nu-SVC), the two that classify"),
    "-t": (2, lambda value: value in range(len(KINDS)), "0, 1, 2, 3 or 4"),
    "-d": (3, lambda value: value >= 0 and value.is_integer(), "a whole number"),
    "-g": (0, lambda value: value >= 0, "at least 0"),
    "-r": (0, lambda value: True, "a number"),
    "-c": (1, lambda value: value > 0, "above 0"),
    "-n": (0.5, lambda value: 0 < value <= 1, "above 0 and at most 1"),
    "-p": (0.1, lambda value: value >= 0, "at least 0"),  # for regression: changes no label
    "-m": (100, lambda value: value > 0, "above 0"),
    "-e": (0.001, lambda value: value > 0, "above 0"),
    "-h": (1, lambda value: value in (0, 1), "0 or 1"),
    "-b": (0, lambda value: value in (0, 1), "0 or 1"),  # adds probabilities: changes no vote
    "-w": (1, lambda value: value > 0, "above 0"),
}


@stored("svm-options")
@dataclass(frozen=True)
class SvmOptions:
    kernel: Kernel = field(default_factory=Kernel)
    cost: float = 1.0
    nu: float | None = None  # set for nu-SVC, which has no cost
    tolerance: float = 0.001
    shrinking: bool = True
    cache_megabytes: float = 100.0
    weights: dict[int, float] = field(default_factory=dict)  # by label: a child's place among its siblings

    @classmethod
    def parse(cls, text: str, width: int) -> Self:
        """`width` is the largest feature index, from which LibSVM takes its default gamma."""
        values = {flag: default for flag, (default, _, _) in _FLAGS.items()} | read_flags(text)
        kernel = Kernel(KINDS[int(values["-t"])], values["-g"] or 1 / width, int(values["-d"]), values["-r"])
        return cls(
            kernel,
            cost=values["-c"],
            nu=values["-n"] if values["-s"] else None,
            tolerance=values["-e"],
            shrinking=bool(values["-h"]),
            cache_megabytes=values["-m"],
            weights={int(flag[2:]): value for flag, value in values.items() if re.fullmatch(r"-w.+", flag)},
        )

    def __str__(self) -> str:
        return f"{self.kernel}, " + (f"nu {self.nu:g}" if self.nu else f"C {self.cost:g}")


def read_flags(text: str) -> dict[str, float]:
    words = iter(word for word in text.split() if word != "-q")
    return {flag: _value(flag, next(words, "")) for flag in words}


def _value(flag: str, text: str) -> float:
    family = "-w" if re.fullmatch(r"-w-?[0-9]+", flag) else flag
    if family not in _FLAGS or flag == "-w":
        raise InputError(f"--svm: {flag} is not a LibSVM training option; use -s -t -d -g -r -c -n -m -e -h -wi")
    _, is_valid, wanted = _FLAGS[family]
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not (math.isfinite(value) and is_valid(value)):
        raise InputError(f"--svm: {flag} must be {wanted}, not {text!r}")
    return value
