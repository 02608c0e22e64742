"""Opening format 1, which stored each dataclass under its own name. Only this module knows those names."""

import re
from dataclasses import replace
from typing import Any

from hiergen.storage.checks import validated
from hiergen.storage.schema import BY_TAG

# Any other name became its tag in lower case, with hyphens between its words.
_TAGS = {
    "Features": "view",
    "LibSvm": "libsvm",
    "MultilabelClassifier": "multilabel",
    "ReadOptions": "reading",
    "Member": "individual",
    "Line": "lineage",
    "Rows": "split",
    "Result": "task-result",
}
_FIELDS = {"brood": "offspring", "earned": "accepted", "lone": "singletons"}
_UNKNOWN_WIDTH = 2**62


def from_format_1(name: str, fields: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The tag and the fields of an object, whose own fields have been migrated already."""
    fields = {_FIELDS.get(key, key): value for key, value in fields.items()}
    match name:
        case "NodeMachines":
            return _machines(**fields)
        case "Ensemble":
            member: Any = validated(BY_TAG["member"].kind, {key: fields.pop(key) for key in ("machines", "trees")})
            return "blend", fields | {"members": [member]}
        case "Model":
            fields["reading"] = _reading(**fields)
            fields["views"] = {view.recipe: view for view in [fields.pop("features")]}
        case "Study" if valid := fields["valid"]:  # its rows join the training rows, and share no group with them
            fields["valid"] = replace(valid, groups=valid.groups + len(fields["train"]))
    return _TAGS.get(name) or re.sub(r"(?<=[a-z])(?=[A-Z])", "-", name).lower(), fields


def _machines(weights: Any, intercepts: Any, kernel: Any, basis: Any) -> tuple[str, dict[str, Any]]:
    if kernel is None:
        return "weight-matrix", {"weights": weights, "rho": -intercepts}
    return "kernel-expansion", {"kernel": kernel, "basis": basis, "coefficients": weights.T, "rho": -intercepts}


def _reading(reading: Any, features: Any, taxonomy: Any, tree: Any, **_: Any) -> Any:
    """What reading the training rows now records. A model from Python had read no file, and so had no decimal mark."""
    numbers = tuple(name for name, role in features.roles.items() if role == "numbers")
    reading = replace(reading, numbers=numbers, spellings=tree.classes if tree else taxonomy.names)
    if reading.usual_decimal is None and hasattr(features.blocks[0].source, "ids"):
        return replace(reading, first_column=0, matrix_width=_UNKNOWN_WIDTH)
    return reading
