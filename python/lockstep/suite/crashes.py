"""What happens when compiled code takes the process along.

xdist fails the test and replaces the worker, so the test is run again under the command, which
blames and reduces the crash. Without xdist the run is over, and a bystander says what to do.
"""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

from lockstep_adapter.program.session import session_of_process
from lockstep_adapter.program.status import call_under_way

from ..command import command_environment, findings_in
from ..errors import CommandError
from ..findings import Finding
from ..inspection import Tally
from ..options import Options
from ..triage import flags_for_repro
from . import bystander
from .record import KEY, record_of
from .tests import add_to_failure


class Crashes:
    def __init__(self, config: pytest.Config, command: str, options: Options) -> None:
        self.config, self.command, self.options = config, command, options
        self.session = session_of_process()
        self.bystander: subprocess.Popen[bytes] | None = None

    def link_to(self, worker: Any) -> Path:
        """A link to its folder."""
        return Path(self.session.folder, f"worker-{os.getpid()}-{worker.gateway.id}")

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[KEY] = str(self.link_to(node))

    def pytest_sessionstart(self) -> None:
        # Then the command sees the crash itself.
        if self.session.by_command:
            return
        if link := getattr(self.config, "workerinput", {}).get(KEY):
            # A worker on another machine has no such folder.
            if os.path.isdir(os.path.dirname(link)):
                os.symlink(self.session.folder, link)
            return
        words = [sys.executable, "-I", "-S", "-B", bystander.__file__, self.session.folder]
        self.bystander = subprocess.Popen(
            words,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if self.bystander:
            test = self.config.cwd_relative_nodeid(nodeid)
            words = [self.command, "check", "--out", self.options.out, "--"]
            again = shlex.join([*words, sys.executable, "-m", "pytest", test])
            Path(self.session.folder, bystander.ADVICE).write_bytes(os.fsencode(again))

    def pytest_unconfigure(self) -> None:
        if self.bystander:
            self.bystander.communicate(b"\n")
        for link in Path(self.session.folder).glob(f"worker-{os.getpid()}-*"):
            shutil.rmtree(link.resolve(), ignore_errors=True)
            link.unlink()

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: Any) -> None:
        if not (call := call_under_way(str(self.link_to(report.node)))):
            return
        try:
            findings = self.run_again(crashitem)
        except (CommandError, OSError) as error:
            findings = [Finding("crash", f"in {call}\n{error}")]
        add_to_failure(report, "\n\n".join(map(str, findings)))
        setattr(report, KEY, [record_of(crashitem, Tally(calls=1, checked=1), findings)])

    def run_again(self, test: str) -> list[Finding]:
        if not self.options.triage:
            raise CommandError("without --lockstep-no-triage it is blamed and reduced")
        given = self.config.invocation_params
        program = [sys.executable, "-m", "pytest", *given.args, "-n0", f"--lockstep-rerun={test}"]
        flags = self.options.flags({"settings": {}} | self.options.orders())
        with flags_for_repro(self.options, test) as out:
            done = subprocess.run(
                [self.command, "check", "--json", *out, *flags, "--", *program],
                cwd=given.dir,
                env=command_environment(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=False,
            )
        if done.returncode == 0:
            raise CommandError("it did not happen again when the test ran by itself")
        return findings_in(done.stdout, done.stderr)


class Rerun:
    def __init__(self, test: str) -> None:
        self.test = test

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        # xdist appends the name of a test's group.
        items[:] = [
            x for x in items if self.test == x.nodeid or self.test.startswith(x.nodeid + "@")
        ]
