"""Where the command `lockstep` is, and what it is started with."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from pathlib import Path

from .errors import CommandError
from .findings import Finding

BINARY = Path(__file__).absolute().parent / "bin/lockstep"


def find_command() -> str:
    if given := os.environ.get("LOCKSTEP"):
        if found := shutil.which(given):
            return os.path.abspath(found)
        raise CommandError(f"LOCKSTEP is {given}, which cannot be run; correct it or unset it")
    if BINARY.exists():
        return str(BINARY)
    raise CommandError(
        "the command `lockstep` is not installed beside this package; install Lockstep's wheel "
        "with pip, or set LOCKSTEP to the command's path"
    )


def command_environment() -> dict[str, str]:
    """Without the hook of a command that has started this process, which would watch the repro."""
    environment = {k: x for k, x in os.environ.items() if not k.startswith("LOCKSTEP_PROGRAM")}
    if path := environment.get("PYTHONPATH"):
        folders = [x for x in path.split(os.pathsep) if not x.endswith("lockstep_adapter/startup")]
        environment["PYTHONPATH"] = os.pathsep.join(folders)
    return environment


def findings_in(output: bytes, errors: bytes) -> list[Finding]:
    """Of `lockstep check --json`. It is an error if there is none."""
    try:
        findings = [Finding.read(told) for told in json.loads(output)["findings"]]
    except ValueError:
        findings = []
    if not findings:
        raise CommandError(last_words(errors))
    return findings


def last_words(errors: bytes) -> str:
    said = errors.decode(errors="replace").strip()
    return said.rpartition("lockstep: ")[2][-1000:] or "it ended without a word"


def check_suppressions(command: str, paths: tuple[str, ...]) -> None:
    """So that a mistake in one shows now, and not at the first finding."""
    for path in paths:
        words = [command, "check", f"--suppress={path}", "--", "/bin/sh", "-c", "echo started"]
        done = subprocess.run(words, env=command_environment(), capture_output=True, check=False)
        if b"started" not in done.stdout:
            raise CommandError(last_words(done.stderr))
