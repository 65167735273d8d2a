"""Tells at the end of a run what was judged and what was not, and sets the exit code by that."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import pytest

from lockstep_adapter import Json

from .record import KEY, OUTSIDE
from .tests import Tests

MOST_LINES = 10
NOTHING = (
    "no compiled call was checked, so the exit code is not 0. A test must call torch.compile or "
    "jax.jit in pytest's own process; for the processes that it starts, use `lockstep check -- pytest`"
)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


class Summary:
    def __init__(self, config: pytest.Config, tests: Tests) -> None:
        self.config, self.tests = config, tests
        self.records: list[Json] = []
        self.has_run_tests = False

    def total(self, name: str) -> int:
        return sum(record[name] for record in self.records)

    def findings(self) -> list[tuple[Json, Json]]:
        return [(record, finding) for record in self.records for finding in record["findings"]]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.has_run_tests |= report.when == "call"
        expected = {"is_expected": hasattr(report, "wasxfail")}
        self.records += [record | expected for record in getattr(report, KEY, [])]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Each of xdist's workers collects all tests, so one speaks for them."""
        record = getattr(node, "workeroutput", {}).get(KEY)
        if record and not any(x["place"] == OUTSIDE for x in self.records):
            self.records.append(record)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        record = self.tests.record_outside()
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput[KEY] = record
            return
        if not any(x["place"] == OUTSIDE for x in self.records):
            self.records.append(record)
        if session.exitstatus != pytest.ExitCode.OK:
            return
        outside = [x for x in self.records if x["place"] == OUTSIDE]
        if any(not finding["muted"] for x in outside for finding in x["findings"]) or (
            self.tests.is_strict and any(x["unjudged"] for x in outside)
        ):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif self.has_run_tests and not self.total("checked"):
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self.has_run_tests and not self.total("calls") and not self.findings():
            return
        say = terminalreporter.write_line
        terminalreporter.section("lockstep")
        for record, finding in self.findings():
            word = "muted" if finding["muted"] else "xfail" if record.get("is_expected") else "FAIL"
            # Only a failed test has shown all of it.
            is_shown = finding["muted"] or (word == "FAIL" and record["place"] != OUTSIDE)
            blame = "".join(f"\n  culprit: {culprit}" for culprit in finding["culprits"])
            text = finding["title"] + blame if is_shown else finding["text"]
            say(f"{word:5} {record['place']}: {text}", red=word == "FAIL")
        for word, name in (("not judged:", "unjudged"), ("note:", "notes")):
            for line in self.lines_of(name):
                say(f"{word} {line}", yellow=name == "unjudged")
        say(self.totals())
        if not self.total("checked") and not self.findings():
            say(NOTHING, red=True)

    def lines_of(self, name: str) -> list[str]:
        places: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for record in self.records:
            for text in record[name]:
                places[text][record["place"]] = None
        lines = [
            f"{text} ({first}{f' and {len(others)} more' * bool(others)})"
            for text, (first, *others) in places.items()
        ]
        if len(lines) <= MOST_LINES or self.config.get_verbosity() > 0:
            return lines
        return [*lines[:MOST_LINES], f"and {len(lines) - MOST_LINES} more, which -v lists"]

    def totals(self) -> str:
        tests = {x["place"] for x in self.records if x["calls"]} - {OUTSIDE}
        muted = sum(finding["muted"] for _, finding in self.findings())
        text = (
            f"checked {self.total('checked')} of {counted(self.total('calls'), 'compiled call')} "
            f"in {counted(len(tests), 'test')}: {counted(len(self.findings()) - muted, 'finding')}"
        )
        text += f" and {muted} muted" * bool(muted)
        if elements := self.total("elements"):
            # Rounded down, so that 100% means all.
            text += f"; judged {self.total('judged') * 1000 // elements / 10:g}% of the elements"
        return text
