"""`pytest --lockstep`: its options. Without that one, nothing else is loaded."""

from __future__ import annotations

import argparse
import importlib
from typing import Any

import pytest

from .options import DEFAULT_OUT


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("lockstep", "checking compiled code with Lockstep").addoption
    add(
        "--lockstep",
        action="store_true",
        help="Check each call of torch.compile or jax.jit, and fail the test in which one goes wrong",
    )
    add(
        "--lockstep-out",
        metavar="DIR",
        default=DEFAULT_OUT,
        help=f"The folder for the repros (default: {DEFAULT_OUT})",
    )
    add(
        "--lockstep-every",
        metavar="N",
        type=int,
        default=1,
        help="Check one call in N of each function, and in each test the first with its shapes",
    )
    add(
        "--lockstep-suppress",
        metavar="FILE",
        action="append",
        default=[],
        help="Mute the known findings that it lists",
    )
    add(
        "--lockstep-rtol",
        metavar="X",
        type=float,
        help="Floats may be off by atol + rtol * |right| (default: by what rounding explains)",
    )
    add(
        "--lockstep-atol",
        metavar="X",
        type=float,
        help="See --lockstep-rtol. Of the two, one that is not given is 0",
    )
    add(
        "--lockstep-no-triage",
        action="store_true",
        help="Fail a test at once, without the blame and the repro, so no culprit mutes a finding",
    )
    add(
        "--lockstep-strict",
        action="store_true",
        help="Also fail a test with a compiled result that could not be judged",
    )
    # Runs only this test, and leaves the checking to the command that has started pytest.
    add("--lockstep-rerun", help=argparse.SUPPRESS)


def start(config: pytest.Config, given: Any) -> None:
    if given.lockstep and not config.pluginmanager.has_plugin("lockstep-tests"):
        importlib.import_module(".suite.start", __package__).start(config, given)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest file may already compile."""
    start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    """In case a conftest file has named the plugin or set the option."""
    start(config, config.option)
    # Those in a config file may be waiting for a run with --lockstep.
    typed = [word for word in config.invocation_params.args if str(word).startswith("--lockstep-")]
    if typed and not config.option.lockstep:
        raise pytest.UsageError(f"{typed[0]} checks nothing without --lockstep; add that")
