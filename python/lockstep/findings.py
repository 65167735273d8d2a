"""A compiled call that went wrong, with its blame and its repro."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass

from lockstep_adapter import Json


@dataclass(frozen=True)
class Finding:
    signature: str  # As in "wrong value".
    detail: str  # The call, and below it what differs.
    culprits: tuple[str, ...] = ()  # Each as in "SUBSYSTEM/PASS at SITE".
    case: str = ""  # The path of the reduced graph.
    ops: int = 0  # In that.
    attachments: tuple[str, ...] = ()  # The paths of the script, the bug report and any own code.
    muted: bool = False

    @staticmethod
    def read(told: Json) -> Finding:
        """From the command's JSON."""
        culprits = [
            "/".join(filter(None, [x["subsystem"], x["pass"]]))
            + f" at {x['site']}" * bool(x["site"])
            for x in told["culprits"]
        ]
        return Finding(
            told["signature"],
            told["detail"].rstrip(),
            tuple(culprits),
            told["case"],
            told["nodes"],
            tuple(told["attachments"]),
            told["muted"],
        )

    @property
    def title(self) -> str:
        return f"{self.signature} {self.detail.splitlines()[0]}"

    def __str__(self) -> str:
        rows = [("culprit", culprit) for culprit in self.culprits]
        rows += [("case", f"{self.case} ({self.ops} op{'s' * (self.ops != 1)})")] * bool(self.case)
        rows += [(kind_of(path), path) for path in self.attachments]
        lines = [*self.detail.splitlines()[1:], *(f"{key + ':':8} {text}" for key, text in rows)]
        return f"{self.title}\n" + textwrap.indent("\n".join(lines), "  ")


def kind_of(path: str) -> str:
    kinds = {".repro.py": "script", ".preload.py": "preload", ".md": "report"}
    return next((kind for ending, kind in kinds.items() if path.endswith(ending)), "file")
