"""How and where a search runs. Nothing here changes its result."""

import sys
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from hiergen.errors import InputError

PROFILES = ("cern", "chtc", "ospool")


def _one_submit_line(text: str) -> str:
    if not text.isprintable() or text.endswith("\\") or "$$" in text:
        raise ValueError("must be one line, without $$")
    if text.lower().split()[:1] == ["queue"]:
        raise ValueError("hiergen writes the queue statement itself")
    return text


Line = Annotated[str, AfterValidator(_one_submit_line)]


class _Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            reason = "is not a known setting" if first["type"] == "extra_forbidden" else first["msg"]
            place = "".join(f"{part}: " for part in first["loc"])
            raise InputError(place + reason.removeprefix("Value error, ")) from None


class Site(_Options):
    """What a pool needs to be told. docs/htcondor.md describes each setting."""

    transfer: bool = False
    container_image: Line | None = None
    python: str | None = None
    cpus: PositiveInt = 1
    gpus: NonNegativeInt = 0
    memory_mb: PositiveInt | None = None
    disk_mb: PositiveInt | None = None
    requirements: Line | None = None
    accounting_group: Line | None = None
    credentials: bool = False
    job_seconds: PositiveFloat | None = None
    runtime: PositiveInt | None = None
    max_idle: PositiveInt = 1000
    retries: NonNegativeInt = 3
    hold_seconds: NonNegativeInt = 60
    result_seconds: NonNegativeFloat = 20
    extra: tuple[Line, ...] = ()
    templates: str | None = None

    @model_validator(mode="after")
    def _image_can_travel(self) -> Self:
        if self.container_image and not self.transfer:
            raise ValueError("container_image needs transfer = true: a container cannot see the run folder")
        if "," in (self.container_image or ""):
            raise ValueError("container_image: HTCondor cannot transfer a path that has a comma")
        return self

    @property
    def interpreter(self) -> str:
        return self.python or ("python3" if self.container_image else sys.executable)


class Execution(_Options):
    backend: Literal["local", "condor", "dagman"] = "local"
    jobs: int | None = None  # threads here; on a pool, the most jobs that a generation is split into
    batch: PositiveInt | None = None  # trees a job; by default, enough to outweigh the job's overhead
    dry_run: bool = False
    site: Site = Site()

    @model_validator(mode="after")
    def _has_something_to_render(self) -> Self:
        if self.dry_run and self.backend == "local":
            raise ValueError("--dry-run renders submit files, so it needs --backend condor or dagman")
        return self


def read_site(source: str | Path | None) -> Site:
    """The `[site]` table of a TOML file, or a shipped profile by name."""
    if source is None:
        return Site()
    try:
        return Site(**(_profile(source) if source in PROFILES else _site_table(Path(source))))
    except (InputError, tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{source}: {error}") from None


def _profile(name: object) -> dict[str, Any]:
    if name not in PROFILES:
        raise InputError(f"profile must be one of {', '.join(PROFILES)}")
    return tomllib.loads((files("hiergen.condor") / "sites" / f"{name}.toml").read_text())["site"]


def _site_table(path: Path) -> dict[str, Any]:
    table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if "site" not in table and (strays := table.keys() & {"profile", *Site.model_fields}):
        raise InputError(f"{min(strays)} belongs under a [site] heading")
    if not isinstance(table := table.get("site", {}), dict):
        raise InputError('site must be a table; name a profile under [site], as profile = "chtc"')
    for key in ("container_image", "templates"):
        if isinstance(place := table.get(key), str) and "://" not in place:
            table[key] = str((path.parent / Path(place).expanduser()).resolve())
    base = _profile(table.pop("profile")) if "profile" in table else {}
    if isinstance(table.get("extra"), list):
        table["extra"] = base.get("extra", []) + table["extra"]
    if "requirements" in base and isinstance(table.get("requirements"), str):
        table["requirements"] = f"({base['requirements']}) && ({table['requirements']})"
    return base | table
