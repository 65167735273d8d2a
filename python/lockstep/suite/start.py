"""Turns the options into the plugins that do the work."""

from __future__ import annotations

import os
from typing import Any

import pytest

from lockstep_adapter import Invalid

from ..command import check_suppressions, find_command
from ..errors import CommandError
from ..options import Options

LEAST_PYTEST = 8


def options_in(given: Any, folder: os.PathLike[str]) -> Options:
    """A test may change the working folder, so paths become absolute."""
    return Options(
        out=os.path.abspath(os.path.join(folder, given.lockstep_out)),
        every=given.lockstep_every,
        rtol=given.lockstep_rtol,
        atol=given.lockstep_atol,
        suppress=tuple(os.path.join(folder, path) for path in given.lockstep_suppress),
        triage=not given.lockstep_no_triage,
    )


def start(config: pytest.Config, given: Any) -> None:
    if pytest.version_tuple[0] < LEAST_PYTEST:
        raise pytest.UsageError(f"--lockstep needs pytest {LEAST_PYTEST} or later; upgrade it")
    # An older pytest would refuse their hooks.
    from .crashes import Crashes, Rerun
    from .summary import Summary
    from .tests import Tests

    register = config.pluginmanager.register
    if given.lockstep_rerun:
        register(Rerun(given.lockstep_rerun), "lockstep-tests")
        return
    try:
        command, options = find_command(), options_in(given, config.invocation_params.dir)
        check_suppressions(command, options.suppress)
        tests = Tests(command, options, given.lockstep_strict)
    except (CommandError, Invalid, ValueError) as error:
        raise pytest.UsageError(f"--lockstep: {error}") from None
    config.add_cleanup(tests.close)
    register(tests, "lockstep-tests")
    register(Summary(config, tests), "lockstep-summary")
    register(Crashes(config, command, options), "lockstep-crashes")
