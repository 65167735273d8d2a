#!/usr/bin/env python3
"""Runs the commands that README.md and docs/ show, as a reader would.

Each page starts in an empty folder, and is followed from the top:

- A block is saved as a file if the text before it ends with the file's name: "Save it as `a.py`:".
- In a `console` block each `$` command runs, and must exit with 0 or 1 and print no traceback. The
  lines below it must be among those that it prints, in order, with `…` for any text. A run with
  `--time` ends after two cases.
- A word after `console` puts the block in a group, which needs nothing from the other groups.
  `torch` and the slower `nightly` run in TARGET_PYTHON and `jax` in XLA_PYTHON, each with the wheel
  installed. DOCS_GROUP chooses the group, and ci/targets sets the Pythons.
- In an `sh` block each `lockstep` command runs on a small model.case or model.onnx. If it needs
  another file, a target or a GPU, only its flags are checked. ci/downstream tries the installs.
- A flag in inline code must exist.
"""

import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

ROOT = Path.cwd()
SCRATCH = Path(os.environ["TEST_TMPDIR"])
GROUP = os.environ.get("DOCS_GROUP", "")
PYTHON_OF_GROUP = {"torch": "TARGET_PYTHON", "nightly": "TARGET_PYTHON", "jax": "XLA_PYTHON"}

FENCE = re.compile(r"^```(\w*) ?([^\n]*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SAVED_AS = re.compile(r"`([\w-]+\.[a-z]+)`:\s*\Z")
FROM_SOURCE = "tools/bazel run //tools:lockstep -- "
NEEDS_MORE = re.compile(r"--target|--python|--backend (hip|cuda)| -- ")
FILE_NAME = re.compile(r".*/.*[a-zA-Z*].*|.*\.[a-z][a-z0-9]*")
FLAG = re.compile(r"(?<![^\s[])--?[a-z][a-z-]*")
MODEL = """lockstep 1
input x: f32[2] = [-0, 1]
y = add(x, 0)
return y
"""


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Block:
    language: str
    group: str
    text: str
    file: str | None


def blocks_of(page: str) -> Iterator[Block]:
    for fence in FENCE.finditer(page):
        saved = SAVED_AS.search(page[: fence.start()])
        yield Block(fence[1], fence[2], fence[3], saved[1] if saved else None)


@cache
def environment() -> dict[str, str]:
    if not GROUP:
        return {**os.environ, "PATH": f"{ROOT / 'tools'}:{os.environ['PATH']}"}
    python = os.environ.get(PYTHON_OF_GROUP[GROUP]) or sys.exit("run ci/targets")
    # The wheel goes beside that Python's own packages, which stay as they are.
    prefix = SCRATCH / "installed"
    pip = [python, "-m", "pip", "install", "--quiet", "--no-index", "--ignore-installed"]
    subprocess.run([*pip, "--prefix", prefix, os.environ["WHEEL"]], check=True)
    (packages,) = prefix.glob("lib/*/site-packages")
    return {
        **os.environ,
        "PATH": f"{prefix / 'bin'}:{Path(python).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(packages),
        "TORCHINDUCTOR_CACHE_DIR": str(SCRATCH / "inductor"),
    }


def shell(command: str, folder: Path) -> tuple[int, str]:
    result = subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    return result.returncode, result.stdout


def run(command: str, folder: Path) -> str:
    start = time.monotonic()
    code, output = shell(command.replace(" --time ", " --cases 2 --time "), folder)
    print(f"  {time.monotonic() - start:5.1f} s  {command}", flush=True)
    if code not in (0, 1) or re.search(r"^Traceback", output, re.MULTILINE):
        raise Failure(f"exit code {code} from: {command}\n{output}")
    return output


@cache
def help_of(subcommand: str) -> str:
    return shell(f"lockstep {subcommand} --help", ROOT)[1]


def subcommands() -> list[str]:
    return re.findall(r"^  ([a-z]+) ", help_of("").split("Subcommands:")[1], re.MULTILINE)


def check_flags(arguments: str) -> None:
    """Those of the subcommand that it starts with, or else of any."""
    words = re.split(r" (?:--|\||&&|#|;) ", arguments)[0].split()
    if words[0].startswith("--lockstep"):
        known = shell("pytest --help", SCRATCH)[1] if GROUP == "torch" else None
    elif words[0].startswith("-"):
        known = "".join(map(help_of, ["", *subcommands()]))
    elif words[0] in subcommands():
        known = help_of("bisect run" if words[:2] == ["bisect", "run"] else words[0])
    else:
        raise Failure(f"no such subcommand: {arguments}")
    for flag in FLAG.findall(" ".join(words)):
        if known is not None and not re.search(rf"[ ,]{flag}[ ,=\n]", known):
            raise Failure(f"no flag {flag} in: {arguments}")


def has_its_files(command: str, folder: Path) -> bool:
    words = shlex.split(command, comments=True)
    return all(
        before in ("-o", "--out") or not FILE_NAME.fullmatch(word) or (folder / word).exists()
        for before, word in pairwise(words)
    )


def check_session(block: str, folder: Path) -> None:
    for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, _, shown = step.partition("\n")
        output = run(command, folder)
        lines = iter(output.splitlines())
        for line in filter(str.strip, shown.splitlines()):
            pattern = ".*".join(re.escape(part) for part in line.strip().split("…"))
            if line.strip() != "…" and not any(re.fullmatch(pattern, o.strip()) for o in lines):
                raise Failure(f"{command}\ndoes not print, or not in order:\n{line}\nin:\n{output}")


def check_script(block: str, folder: Path) -> None:
    (folder / "model.case").write_text(MODEL)
    if shell("lockstep convert model.case -o model.onnx", folder)[0] != 0:
        raise Failure("cannot make model.onnx")
    for command in block.replace(FROM_SOURCE, "lockstep ").splitlines():
        if not command.startswith("lockstep "):
            continue
        check_flags(command.removeprefix("lockstep "))
        if NEEDS_MORE.search(command) or not has_its_files(command, folder):
            print("    flags ", command)
        else:
            run(command, folder)


def commands_in_prose(text: str) -> Iterator[str]:
    for code in re.findall(r"`([^`]+)`", FENCE.sub("", text)):
        arguments = code.removeprefix("lockstep ").removeprefix("pytest ")
        if arguments.startswith("--") or (" -" in code and arguments.split()[0] in subcommands()):
            yield arguments


def check_page(page: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    for block in blocks_of(page):
        if block.language == "console":
            if block.group and block.group not in PYTHON_OF_GROUP:
                raise Failure(f"no test runs the group {block.group}")
            if block.group == GROUP:
                check_session(block.text, folder)
        elif block.file:
            (folder / block.file).write_text(block.text)
        elif block.language == "sh" and not GROUP:
            check_script(block.text, folder)
    for arguments in commands_in_prose(page):
        check_flags(arguments)


def main() -> int:
    failed = False
    for name in sys.argv[1:]:
        print(name)
        try:
            check_page((ROOT / name).read_text(), SCRATCH / name.replace("/", "_"))
        except Failure as failure:
            print(f"FAILED {name}: {failure}")
            failed = True
    return int(failed or len(sys.argv) < 2)


if __name__ == "__main__":
    sys.exit(main())
