"""What a user can ask of the multilabel methods."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from hiergen.errors import InputError
from hiergen.models.multilabel.losses import Costs
from hiergen.solvers.svm_options import SvmOptions

METHODS = {"hsvm": "H-SVM", "bsvm": "B-SVM", "hrls": "H-RLS"}
KERNELS = ("linear", "polynomial", "rbf", "sigmoid")


@dataclass(frozen=True)
class Options:
    """Whichever of `kernel`, `cost` and `gamma` is None is chosen on the training rows."""

    method: str = "bsvm"
    kernel: str | None = None
    cost: float | None = None
    gamma: float | None = None
    svm: SvmOptions | None = None  # LibSVM with exactly these options, in place of the three above
    published: bool = False  # B-SVM: calibrate a slope alone, and by default decode for normalised costs
    costs: Costs | None = None  # B-SVM: the costs to decode for; by default it decodes for hierarchical F1
    selective: bool = False  # H-RLS
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"the method must be one of {', '.join(METHODS)}, not {self.method!r}")
        if self.kernel not in (None, *KERNELS):
            raise InputError(f"the kernel must be one of {', '.join(KERNELS)}, not {self.kernel!r}")
        for name, value in (("C", self.cost), ("gamma", self.gamma)):
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
                raise InputError(f"{name} must be a number above 0, not {value!r}")
        if self.method != "bsvm" and (self.published or self.costs not in (None, "unit")):
            raise InputError(f"{METHODS[self.method]} decodes top-down: costs and 'published' are for bsvm")
        if self.selective and self.method != "hrls":
            raise InputError("only hrls has a selective form")
        if self.svm and self.svm.weights:
            raise InputError("--svm: -wi names a child by its place, and multilabel nodes are each on their own")

    @property
    def given(self) -> dict[str, Any]:
        return {axis: value for axis in ("gamma", "cost") if (value := getattr(self, axis)) is not None}

    @property
    def decoding_costs(self) -> Costs | None:
        """None, to decode for hierarchical F1."""
        return "normalised" if self.costs is None and self.published else self.costs

    def describe(self, svm: SvmOptions) -> str:
        name = "B-SVM as published" if self.published else "selective " * self.selective + METHODS[self.method]
        return f"{name}, {svm.kernel}, " + (f"nu {svm.nu:g}" if svm.nu else f"C {svm.cost:.3g}")
