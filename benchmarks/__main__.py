"""`python -m benchmarks` measures everything; `python -m benchmarks paper speed.prediction` only some of it."""

import sys
from importlib import import_module

ALL = (
    "paper",
    "accuracy",
    "analyses",
    "speed",
    "released",
    "solvers",
    "scale",
    "multilabel",
    "multilabel_speed",
    "adoption",
    "deployment",
    "effort",
    "encoding",
    "reading",
    "pool",
)

names, sys.argv[1:] = sys.argv[1:] or ALL, []
for name in names:
    module, _, part = name.partition(".")
    print(f"\n## {name}", flush=True)
    getattr(import_module(f"benchmarks.{module}"), part or "main")()
