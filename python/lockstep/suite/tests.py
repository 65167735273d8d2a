"""Judges the compiled calls of each test, and fails the test after it has run.

Nothing is raised at the call, where the test could catch it.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import pytest

from lockstep_adapter import Json
from lockstep_adapter.program.session import session_of_process

from ..errors import Miscompile, NotJudged
from ..findings import Finding
from ..inspection import Inspection
from ..options import Options
from .record import KEY, OUTSIDE, record_of


@dataclass
class Untold:
    """Of one test, until a report has it."""

    records: list[Json] = field(default_factory=list)
    failures: list[Finding] = field(default_factory=list)
    unjudged: list[str] = field(default_factory=list)
    is_ready: bool = False  # Subtests make reports while their test still runs.

    def error(self) -> Exception | None:
        if self.failures:
            return Miscompile(self.failures)
        lines = ["with --lockstep-strict, all must be judged, but this was not:", *self.unjudged]
        return NotJudged("\n  ".join(lines)) if self.unjudged else None


UNTOLD = pytest.StashKey[Untold]()


class Tests:
    def __init__(self, command: str, options: Options, is_strict: bool) -> None:
        self.command, self.options, self.is_strict = command, options, is_strict
        self.known: dict[Any, tuple[str, Finding]] = {}
        self.attached, self.collecting = ExitStack(), ExitStack()
        self.attached.enter_context(session_of_process().attaching())
        self.outside = Inspection(command, options, OUTSIDE, self.known)
        self.collecting.enter_context(self.outside.running())

    def close(self) -> None:
        with self.attached:
            self.collecting.close()

    def record_outside(self) -> Json:
        self.collecting.close()
        return record_of(OUTSIDE, self.outside.tally, self.outside.findings)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self) -> None:
        self.collecting.close()

    @contextmanager
    def inspecting(self, item: pytest.Item) -> Iterator[Untold]:
        inspection = Inspection(self.command, self.options, item.nodeid, self.known)
        untold = item.stash.setdefault(UNTOLD, Untold())
        untold.is_ready = False
        try:
            with inspection.running():
                yield untold
        finally:
            if inspection.tally.calls or inspection.findings:
                untold.records.append(record_of(item.nodeid, inspection.tally, inspection.findings))
            untold.failures += inspection.failures
            untold.unjudged += inspection.tally.unjudged if self.is_strict else []
            untold.is_ready = True

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        """What goes wrong in a fixture fails the test that has asked for it, which still runs."""
        __tracebackhide__ = True
        with self.inspecting(item):
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        with self.inspecting(item) as untold:
            yield
        if error := untold.error():
            raise error

    pytest_runtest_teardown = pytest_runtest_call

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report, untold = (yield), item.stash.get(UNTOLD, Untold())
        if not untold.is_ready or (report.when == "setup" and report.passed):
            return report
        del item.stash[UNTOLD]
        if untold.records:
            setattr(report, KEY, untold.records)
        error = untold.error()
        if error is None:
            return report
        raised = call.excinfo.value if call.excinfo else None
        is_raised = type(raised) is type(error) and str(raised) == str(error)
        if report.failed and not is_raised:
            add_to_failure(report, str(error))
        elif report.failed:
            # The traceback has only pytest's own frames.
            report.longrepr = pytest.ExceptionInfo.from_exception(raised).getrepr(style="value")
        elif not hasattr(report, "wasxfail"):
            report.outcome, report.longrepr = "failed", str(error)
        return report


def add_to_failure(report: pytest.TestReport, text: str) -> None:
    if add_section := getattr(report.longrepr, "addsection", None):
        add_section("lockstep", text)
    else:
        report.longrepr = f"{report.longrepr}\n\n{text}"
