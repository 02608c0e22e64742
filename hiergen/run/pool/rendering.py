"""Submit files, DAGs and job scripts, from templates that a site may override.

Only numbers, generated names and the site's own settings reach a submit file. What a user typed or named
travels in data files.
"""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from hiergen.errors import InputError
from hiergen.run.execution import Site
from hiergen.run.pool.jobs import Job
from hiergen.run.pool.stage import Stage
from hiergen.storage.files import user_folder, write_text
from hiergen.worker.version import version

# What an environment module sets, without which its Python does not start, or finds no packages.
_PYTHONS_VARIABLES = ("LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")
_CACHES = ("HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "XDG_CACHE_HOME")  # where encoders and embeddings are


@dataclass(frozen=True)
class Needs:
    """What each job of a stage must be given."""

    inputs: list[str]  # files in the run's `state` folder
    memory_mb: int
    disk_mb: int
    gpus: int = 0


def write_submission(stage: Stage, jobs: list[Job], needs: Needs, site: Site, tag: str, for_dag: bool) -> Path:
    """The job script, and one submit file for these jobs."""
    submission = jobs[0].submission
    values = {"stage": stage.name, "submission": submission, "jobs": jobs, "needs": needs, "tag": tag}
    render("job.sh", stage.path / "job.sh", site, cache=str(user_folder("XDG_CACHE_HOME", ".cache").parent), **values)
    return render("job.sub", stage.submit_file(submission), site, for_dag=for_dag, **values)


def render(template: str, path: Path, site: Site, **values: Any) -> Path:
    loaders = [jinja2.FileSystemLoader(site.templates or []), jinja2.PackageLoader("hiergen.templates", "")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"shell": shlex.quote, "literal": lambda text: text.replace("$", "$(DOLLAR)")}
    values["environment"] = {name: os.environ[name] for name in (*_PYTHONS_VARIABLES, *_CACHES) if name in os.environ}
    try:
        write_text(path, environment.get_template(f"{template}.j2").render(site=site, version=version(), **values))
    except jinja2.TemplateError as error:
        raise InputError(f"template {template}.j2: {error}") from None
    if path.suffix == ".sh":
        path.chmod(0o755)
    return path
