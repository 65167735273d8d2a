"""What a check raises."""

from __future__ import annotations

from collections.abc import Sequence

from .findings import Finding


class Miscompile(AssertionError):
    """Compiled code has not done what its function does."""

    __module__ = "lockstep"

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(findings)
        self.findings = list(findings)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.findings))


class NotJudged(RuntimeError):
    """Nothing was found wrong, but a pass would say too much."""

    __module__ = "lockstep"


class CommandError(RuntimeError):
    """The command `lockstep` is missing, or has refused its arguments."""

    __module__ = "lockstep"
