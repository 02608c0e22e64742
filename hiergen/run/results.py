"""The files that a finished run leaves."""

import json
from pathlib import Path
from typing import Any

from hiergen import archive
from hiergen.files import write_text
from hiergen.model import FILE_NAME
from hiergen.report.page import write_report
from hiergen.run.study import Inputs
from hiergen.search.conclusion import Outcome


def write_results(folder: Path, inputs: Inputs, outcome: Outcome, records: list[dict[str, Any]]) -> None:
    study, features = inputs.study, inputs.features[outcome.view]
    inputs.model(outcome.view, outcome.classifier, outcome.tree).save(folder / FILE_NAME)
    write_text(folder / "tree.txt", f"{outcome.tree}\n")
    summary = {
        "format": archive.FORMAT,
        "preset": study.settings.preset,
        "classes": len(study.classes),
        "rows": len(study.train),
        "features": features.describe(),
        "generations": len(records) - 1,
        "evaluated": sum(record["evaluated"] for record in records),
    }
    write_text(folder / "summary.json", json.dumps(summary | outcome.summary, indent=2) + "\n")
    write_report(folder, outcome.findings)
