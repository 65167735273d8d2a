"""Has the command blame and reduce a call that went wrong in this process.

The command talks to a program through named pipes, which any process may answer. So it is given a
placeholder to run, which tells where the pipes are and waits, while this process or a fork answers.
"""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lockstep_adapter import Json
from lockstep_adapter.program.forks import forked
from lockstep_adapter.program.session import WrongCall
from lockstep_adapter.program.status import Status

from .command import command_environment, findings_in
from .errors import CommandError
from .findings import Finding
from .options import Options

PLACEHOLDER = ["/bin/sh", "-c", 'echo "$LOCKSTEP_PROGRAM"; read -r line; exit 0']
LOOK_SECONDS = 0.05
MOST_NAME_LENGTH = 100


def new_folder(parent: str, name: str) -> str:
    """Others may be making theirs."""
    os.makedirs(parent, exist_ok=True)
    number = 1
    while True:
        with suppress(FileExistsError):
            os.mkdir(folder := os.path.join(parent, name + f"-{number}" * (number > 1)))
            return folder
        number += 1


@contextmanager
def flags_for_repro(options: Options, name: str) -> Iterator[list[str]]:
    """They name a new folder, which goes away if it stays empty."""
    if not options.triage:
        yield []
        return
    plain = re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII).strip("_.")[-MOST_NAME_LENGTH:]
    try:
        folder = new_folder(options.out, plain or "call")
    except OSError:
        # As in a read-only checkout. Without a folder there is no blame, and nothing is muted.
        folder = tempfile.mkdtemp(prefix=f"lockstep-findings-{plain}-")
    try:
        yield [f"--out={folder}"]
    finally:
        with suppress(OSError):
            os.rmdir(folder)


def answer(call: WrongCall, folder: str, command: subprocess.Popen[bytes]) -> None:
    # A suppression may name the target, which the command learns from this.
    Status(folder, call.target).write_now()
    if not call.forks:
        return call.serve(folder)
    with forked(lambda: call.serve(folder)) as fork:
        # The command gives up on a probe that hangs.
        while not fork.has_ended() and command.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                command.wait(LOOK_SECONDS)


def ask_command(words: list[str], call: WrongCall) -> Finding:
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            [*words, "--", *PLACEHOLDER],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.PIPE,
            env=command_environment(),
        ) as command,
    ):
        try:
            assert command.stderr
            first = command.stderr.readline()
            if os.path.isdir(folder := os.fsdecode(first.rstrip(b"\n"))):
                first = b""
                answer(call, folder, command)
            errors = first + command.communicate(b"\n")[1]
        finally:
            command.kill()
        output.seek(0)
        return findings_in(output.read(), errors)[0]


def triage(command: str, call: WrongCall, name: str, options: Options, orders: Json) -> Finding:
    """The finding stands whatever becomes of that. `name` is for the repro's folder."""
    try:
        with flags_for_repro(options, name) as out:
            return ask_command([command, "check", "--json", *out, *options.flags(orders)], call)
    except (CommandError, OSError) as error:
        return untriaged(call, f"it could not be blamed and reduced: {error}")


def untriaged(call: WrongCall, why: str) -> Finding:
    told = call.message
    signature = told.get("signature") or "error: " + told["error"].partition("\n")[0]
    return Finding(signature, f"in {told['name']}\n{told['detail'].rstrip()}\n{why}")
