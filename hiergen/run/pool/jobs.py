"""One job, as the event log tells its history, and that history in plain words."""

import errno
import re
import signal
from dataclasses import dataclass, field
from typing import Any, Literal

Overrun = Literal["memory", "disk", "time"]

_POLICY_HOLDS = (3, 21, 26, 34)
_OVERRUN_SUBCODES: dict[int, Overrun] = {102: "memory", 104: "disk"}
_OVERRUN_WORDS: dict[Overrun, str] = {"memory": "memory", "disk": "disk", "time": "wall ?time|run ?time|duration"}
_OVERRUNS = {
    "memory": "it used more memory than it asked for (memory_mb)",
    "disk": "it used more disk than it asked for (disk_mb)",
    "time": "it ran for longer than the site allows; lower job_seconds or --batch, or raise runtime",
}
_HOLDS = {
    1: "someone put it on hold",
    3: "a policy expression put it on hold",
    6: "its program could not be started",
    7: "its output file could not be opened; without a shared disk, set transfer = true",
    12: "its output could not be sent back",
    13: "its input could not be sent to the node",
    14: "the node cannot see the run folder; without a shared disk, set transfer = true",
    21: "the node's policy stopped it",
    26: "the site's policy stopped it",
}


@dataclass
class JobHistory:
    """What the event log says of a job."""

    id: str | None = None
    state: Literal["waiting", "running", "held", "ended"] = "waiting"
    since: float = 0.0
    host: str | None = None
    starts: int = 0
    seconds: float = 0.0  # on a node, the last time it ran
    memory_mb: int = 0
    exit_code: int | None = None
    trouble: str | None = None
    overrun: Overrun | None = None

    def apply(self, event: Any) -> None:
        self.memory_mb = max(self.memory_mb, event.get("MemoryUsage", 0))
        match event.type.name:
            case "SUBMIT":
                self.id = f"{event.cluster}.{event.proc}"
                self._enter("waiting", event)
            case "EXECUTE":
                self.starts += 1
                self.host = event.get("SlotName") or event.get("ExecuteHost")
                self._enter("running", event)
            case "JOB_EVICTED" | "JOB_RECONNECT_FAILED" | "SHADOW_EXCEPTION" if self.state == "running":
                self._enter("waiting", event)
            case "JOB_HELD":
                self._hold(event.get("HoldReasonCode"), event.get("HoldReasonSubCode"), event.get("HoldReason"))
                self._enter("held", event)
            case "JOB_RELEASED":
                self.trouble = self.overrun = None
                self._enter("waiting", event)
            case "JOB_ABORTED":
                if not self.trouble:
                    self._remove(event.get("Reason"))
                self._enter("ended", event)
            case "JOB_TERMINATED":
                self._terminate(event.get("ReturnValue"), event.get("TerminatedBySignal"))
                self._enter("ended", event)

    def _enter(self, state: Literal["waiting", "running", "held", "ended"], event: Any) -> None:
        if self.state == "running":
            self.seconds = event.timestamp - self.since
        self.state, self.since = state, event.timestamp

    def _remove(self, reason: str | None) -> None:
        """Some sites, such as CERN, remove a job that passes a limit."""
        self.overrun = _overrun_in(reason) if "SYSTEM_PERIODIC_REMOVE" in (reason or "") else None
        self.trouble = _explained(_OVERRUNS[self.overrun] if self.overrun else "it was removed from the queue", reason)

    def _hold(self, code: int, subcode: int, reason: str | None) -> None:
        """Sites number their own limits as they like, so the wording counts too."""
        if code in _POLICY_HOLDS:
            self.overrun = _OVERRUN_SUBCODES.get(subcode) or _overrun_in(reason) or ("memory" if code == 34 else None)
        else:
            self.overrun = "time" if code in (46, 47) else None
        if self.overrun:
            meaning = _OVERRUNS[self.overrun]
        elif code in (12, 13) and subcode in (errno.ENOSPC, errno.EDQUOT):
            meaning = "a disk is full"
        else:
            meaning = _HOLDS.get(code, "HTCondor put it on hold")
        self.trouble = _explained(meaning, reason)

    def _terminate(self, exit_code: int | None, killer: int | None) -> None:
        self.exit_code = exit_code
        self.overrun = "memory" if killer == signal.SIGKILL else None  # how the kernel ends a process that has too much
        if killer:
            self.trouble = f"it was killed by signal {killer} ({signal.strsignal(killer)})"
        elif exit_code:
            self.trouble = f"it exited with code {exit_code}"


def _overrun_in(reason: str | None) -> Overrun | None:
    return next((own for own, words in _OVERRUN_WORDS.items() if re.search(words, reason or "", re.IGNORECASE)), None)


def _explained(meaning: str, reason: str | None) -> str:
    return f"{meaning} ({reason})" if reason else meaning


@dataclass
class Job:
    """One attempt at one task. All but the history is kept in the stage's ledger."""

    task: int
    attempt: int
    memory_mb: int
    submission: int
    session: int
    disk_mb: int = 0
    runtime: int = 0  # seconds, where a site wants to be told
    fault: str | None = None  # the coordinator's verdict, once it has given up on this job
    history: JobHistory = field(default_factory=JobHistory)

    @property
    def name(self) -> str:
        return f"{self.task}-{self.attempt}"

    @property
    def overrun(self) -> Overrun | None:
        return "memory" if "MemoryError" in (self.fault or "") else self.history.overrun

    @property
    def trouble(self) -> str | None:
        return self.fault or self.history.trouble

    @property
    def state(self) -> str:
        """waiting, running, held, done or failed"""
        if self.fault or (self.history.state == "ended" and self.history.trouble):
            return "failed"
        return "done" if self.history.state == "ended" else self.history.state

    @property
    def is_live(self) -> bool:
        return self.state not in ("done", "failed")
