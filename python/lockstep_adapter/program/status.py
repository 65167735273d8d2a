"""What this process has checked and found, in files that are up to date if it crashes."""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..messages import Json

NOW_BYTES = 2048
COUNTS = ("calls", "checked", "graphs", "elements", "judged")
# A test may mock these in their modules.
clock, clock_ns, dumps = time.monotonic, time.monotonic_ns, json.dumps


class Status:
    def __init__(self, folder: str, target: str) -> None:
        self.folder, self.target = Path(folder, "status"), target
        self.start_over()

    def start_over(self) -> None:
        self.stem = self.folder / f"{os.getpid()}-{clock_ns()}"
        self.file: int | None = None
        self.calls = self.checked = self.graphs = self.elements = self.judged = 0
        self.lock = threading.RLock()
        self.under_way: dict[int, Json] = {}  # By thread.
        self.findings: dict[Any, Json] = {}
        self.notes: list[str] = []
        # By function and result. Empty once some call has judged it.
        self.why_not: dict[tuple[str, str], str] = {}
        self.left: dict[tuple[str, str], str] = {}  # What could not be checked in some call.

    def write_now(self) -> None:
        with self.lock:
            if self.file is None:
                self.file = os.open(f"{self.stem}.now", os.O_WRONLY | os.O_CREAT | os.O_CLOEXEC)
            now: Json = {"calls": self.calls, "checked": self.checked, "graphs": self.graphs}
            now |= {"target": self.target} | next(filter(None, [*self.under_way.values()]), {})
            os.pwrite(self.file, dumps(now).encode().ljust(NOW_BYTES), 0)

    def set_under_way(self, number: int, name: str, patience: float = 0, thread: int = 0) -> None:
        """`patience` is the time that it may take beyond the timeout. The number 0 is no call."""
        due = clock() + patience
        self.under_way[thread] = (
            {"number": number, "name": name[:200], "due": due} if number else {}
        )
        self.write_now()

    @contextmanager
    def running(self, number: int, name: str, patience: float = 0) -> Iterator[None]:
        outer = self.under_way.get(thread := threading.get_ident(), {})
        self.set_under_way(number, name, patience, thread)
        try:
            yield
        finally:
            self.under_way[thread] = outer
            self.write_now()

    def leave_unjudged(self, function: str, what: str, why: str) -> None:
        if (function, what) not in self.left:
            self.why_not.setdefault((function, what), why)
            self.left[function, what] = why
            self.write()

    def settle(self, result: tuple[str, str], why_not: str, for_now: bool = False) -> None:
        """`for_now` says that this call's result will be judged later."""
        if why_not and not for_now:
            self.left.setdefault(result, why_not)
        self.why_not[result] = why_not if self.why_not.get(result, "?") else ""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            self.write()

    def add_finding(self, kind: Any, finding: Json) -> bool:
        """Tells whether it is the first of its kind."""
        known = self.findings.setdefault(kind, finding | {"count": 0})
        known["count"] += 1
        self.write()
        return bool(known["count"] == 1)

    def unjudged_at_times(self) -> list[str]:
        """What one call has left unjudged, and another has judged."""
        left = [*self.left.items()]
        return [f"{what} of {f}: {why}" for (f, what), why in left if not self.why_not[f, what]]

    def summary(self) -> Json:
        with self.lock:
            why_not = dict(self.why_not)
            return {
                "elements": self.elements,
                "judged": self.judged,
                "unjudged": [f"{what} of {f}: {why}" for (f, what), why in why_not.items() if why],
                "notes": self.notes + [f"not always judged: {x}" for x in self.unjudged_at_times()],
                "findings": [*self.findings.values()],
            }

    def write(self) -> None:
        with self.lock:
            Path(f"{self.stem}.part").write_text(dumps(self.summary()))
            os.replace(f"{self.stem}.part", f"{self.stem}.json")
            self.write_now()

    def absorb(self, inner: Status) -> None:
        """Takes over what a part of the program has counted."""
        with self.lock:
            for name in COUNTS:
                setattr(self, name, getattr(self, name) + getattr(inner, name))
            for kind, finding in inner.findings.items():
                self.findings.setdefault(kind, finding | {"count": 0})["count"] += finding["count"]
            for result, why_not in inner.why_not.items():
                self.settle(result, why_not, for_now=True)
            self.left = inner.left | self.left
            self.notes += [text for text in inner.notes if text not in self.notes]
            self.write()

    def remove(self) -> None:
        with self.lock:
            if self.file is not None:
                os.close(self.file)
            self.file = None
            for extension in ("now", "json"):
                Path(f"{self.stem}.{extension}").unlink(missing_ok=True)


def call_under_way(folder: str) -> str:
    """The name of the call in which a process has ended, if there is one."""
    records = (json.loads(path.read_bytes() or "{}") for path in Path(folder).glob("status/*.now"))
    return next((str(now["name"]) for now in records if "name" in now), "")
