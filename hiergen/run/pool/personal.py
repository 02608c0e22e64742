"""A one-machine HTCondor pool that listens on loopback and obeys only its owner."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from hiergen.errors import HiergenError
from hiergen.storage.files import user_folder, write_text

# HTCondor runs no job as root. So root's pool lives in a user namespace, where it goes by this name and
# has no privileges, yet still owns root's files.
_ROOTS_ALIAS = "daemon"
_PATIENCE = 60  # seconds


class PersonalPool:
    def __init__(self, home: Path | None = None) -> None:
        default = os.environ.get("HIERGEN_POOL") or user_folder("XDG_STATE_HOME", ".local/state") / "pool"
        self.home = Path(home or default).resolve()
        self.config = self.home / "condor_config"
        self._pid_file = self.home / "master.pid"

    def is_running(self) -> bool:
        return self._pid() is not None

    def start(self, slots: int | None = None) -> None:
        if set(str(self.home)) & set("$, \n"):
            raise HiergenError(f"{self.home}: HTCondor cannot live in this path; set HIERGEN_POOL to a plain one")
        release = _installed_release() or _obtained_release()
        self._configure(release, slots)
        self._issue_token(release)
        with (self.home / "log" / "master.out").open("wb") as output:
            master = subprocess.Popen(
                unprivileged(release / "sbin" / "condor_master", "-f", "-pidfile", self._pid_file),
                env=self._environment(),
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        if not _wait_for(lambda: master.poll() is not None or self._is_ready(release)) or master.poll() is not None:
            master.send_signal(signal.SIGQUIT)
            raise HiergenError(f"the pool did not start; see {self.home / 'log'}")

    def stop(self) -> None:
        """Jobs stay in the queue, and run again when the pool does."""
        if pid := self._pid():
            os.kill(pid, signal.SIGQUIT)
            if not _wait_for(lambda: not self.is_running()):
                raise HiergenError(f"the pool's master, process {pid}, has not stopped")

    def describe(self) -> str:
        if not self.is_running():
            return "The personal pool is stopped."
        release = _installed_release() or _obtained_release()
        slots = self._tool(release, "condor_status", "-constraint", "PartitionableSlot", "-af", "TotalSlotCpus")
        jobs = self._tool(release, "condor_q", "-af", "ClusterId").stdout.split()
        return (
            f"The personal pool is running. Slots: {slots.stdout.strip()}. Jobs in the queue: {len(jobs)}.\n"
            f"For HTCondor's own tools: export CONDOR_CONFIG={self.config} PATH={release / 'bin'}:$PATH"
        )

    def _pid(self) -> int | None:
        """The number in the file counts only while that process is still this pool's master."""
        try:
            pid = int(self._pid_file.read_text())
            return pid if bytes(self._pid_file) in Path(f"/proc/{pid}/cmdline").read_bytes() else None
        except (OSError, ValueError):
            return None

    def _configure(self, release: Path, slots: int | None) -> None:
        self.home.mkdir(parents=True, exist_ok=True)
        for name in ("log", "lock", "run", "spool", "execute"):
            (self.home / name).mkdir(exist_ok=True)
        for name in ("keys", "tokens"):
            (self.home / name).mkdir(mode=0o700, exist_ok=True)
        libexec = release / "libexec"
        settings = {
            "RELEASE_DIR": release,
            "LIBEXEC": libexec / "condor" if (libexec / "condor").is_dir() else libexec,
            "LOCAL_DIR": self.home,
            "POOL_OWNER": f"{_owner()}@localhost",
            "NUM_CPUS": slots or len(os.sched_getaffinity(0)),
            "SINGULARITY": shutil.which("apptainer") or "",
        }
        lines = "".join(f"{name} = {value}\n" for name, value in settings.items())
        write_text(self.config, lines + (files("hiergen.condor") / "condor_config").read_text())

    def _issue_token(self, release: Path) -> None:
        key, token = self.home / "keys" / "POOL", self.home / "tokens" / "owner"
        if not key.exists():
            _write_secret(key, secrets.token_hex(32))
        made = self._tool(release, "condor_token_create", "-identity", f"{_owner()}@localhost")
        if made.returncode:
            hint = "; as root the pool needs user namespaces, so try an ordinary user" if _is_root() else ""
            raise HiergenError(f"the pool cannot start: {' '.join(made.stderr.split())}{hint}")
        _write_secret(token, made.stdout)

    def _is_ready(self, release: Path) -> bool:
        has_slot = self._tool(release, "condor_status", "-af", "Name").stdout.strip()
        return bool(has_slot) and self._tool(release, "condor_q", "-totals").returncode == 0

    def _tool(self, release: Path, name: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = unprivileged(release / "bin" / name, *arguments)
        return subprocess.run(command, env=self._environment(), capture_output=True, text=True, check=False)

    def _environment(self) -> dict[str, str]:
        return os.environ | {"CONDOR_CONFIG": str(self.config)}


def _installed_release() -> Path | None:
    master = shutil.which("condor_master", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    return Path(master).resolve().parents[1] if master else None


def _obtained_release() -> Path:
    place = user_folder("XDG_CACHE_HOME", ".cache") / "daemons"
    if not (place / "complete").exists():
        print(f"HTCondor is not installed; unpacking Debian's build into {place}", file=sys.stderr)
        script = str(files("hiergen.condor") / "obtain-daemons")
        if subprocess.run(["bash", script, place], stdout=sys.stderr.fileno(), check=False).returncode:
            raise HiergenError("could not obtain HTCondor; install it, or use the container under condor/")
    return place / "usr"


def _is_root() -> bool:
    return os.geteuid() == 0


def _owner() -> str:
    return _ROOTS_ALIAS if _is_root() else Path("/proc/self").owner()


def unprivileged(*command: str | Path) -> list[str | Path]:
    alias = ["unshare", "--user", f"--map-user={_ROOTS_ALIAS}", f"--map-group={_ROOTS_ALIAS}"]
    return [*(alias if _is_root() else []), *command]


def _write_secret(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_text(text)


def _wait_for(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.2)
    return True
