"""The files that a finished run leaves."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from hiergen.models.model import FILE_NAME
from hiergen.report.mistakes import cited_rows
from hiergen.report.page import write_page
from hiergen.run.folder import RunFolder
from hiergen.run.inputs import Inputs
from hiergen.run.pool.stage import Stage
from hiergen.search.audit import Findings
from hiergen.search.conclusion import Outcome
from hiergen.search.study import Study
from hiergen.storage import archive
from hiergen.storage.files import write_text

_FINDINGS = "findings.npz"
_SUMMARY_FORMAT = 1


def tables_of(study: Study) -> list[str]:
    """The CSV files that this run will write."""
    has = {
        "audit.csv": study.given,
        "changes.csv": study.given and study.method == "revise",
        "review.csv": study.settings.preset != "paper",
    }
    return [name for name, own in has.items() if own]


def write_results(folder: Path, inputs: Inputs, outcome: Outcome, records: list[dict[str, Any]]) -> None:
    study, model = inputs.study, inputs.model(outcome.view, outcome.classifier, outcome.tree)
    model.save(folder / FILE_NAME)
    write_text(folder / "tree.txt", f"{outcome.tree}\n")
    summary = {
        "format": _SUMMARY_FORMAT,
        "preset": study.settings.preset,
        "classes": len(study.classes),
        "rows": study.train.real,
        "features": [*model.describe(), *inputs.describe_names()],
        "generations": len(records) - 1,
        "evaluated": sum(record["evaluated"] for record in records),
    }
    write_text(folder / "summary.json", json.dumps(summary | outcome.summary, indent=2) + "\n")
    texts = {row: inputs.texts[row - 1] for row in sorted(cited_rows(outcome.findings))} if inputs.texts else {}
    archive.save(folder / _FINDINGS, replace(outcome.findings, texts=texts))
    write_report(folder)


def read_findings(folder: Path) -> Findings:
    return archive.load(folder / _FINDINGS, Findings)


def write_report(path: Path) -> Path:
    folder = RunFolder(path)
    return write_page(path, folder.home.name, read_findings(path), folder.records, list(_jobs(folder)))


def _jobs(folder: RunFolder) -> Iterator[dict[str, Any]]:
    for stage in Stage.all_in(folder.jobs):
        for job in stage.jobs.values():
            files = {
                "submit": stage.submit_file(job.submission),
                "log": stage.log,
                "output": stage.file(job, "out"),
                "error": stage.file(job, "err"),
            }
            links = {kind: file.relative_to(folder.path).as_posix() for kind, file in files.items() if file.exists()}
            yield {"stage": stage.name, "trees": stage.sizes[job.task], "job": job, "links": links}
