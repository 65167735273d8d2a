#!/usr/bin/env python3
"""Runs the commands that README.md and docs/ show. docs/testing.md states the convention."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

ROOT = Path.cwd()
PROGRAM = re.compile(r"(?:bazel-bin/tools/lockstep|tools/bazel run //tools:lockstep --) ")
NEEDS_MORE = re.compile(r"--target|--python|--backend (hip|cuda)|--score| -- |[…<]")
FILE_NAME = re.compile(r".*/.*[a-zA-Z*].*|.*\.[a-z][a-z0-9]*")
FAULT = "add_zero"
# With it, only the sessions that need torch are run.
PYTHON = os.environ.get("TARGET_PYTHON") if os.environ.get("WITH_TORCH") else None
MODEL = """lockstep 1
input x: f32[2] = [-0, 1]
negated = neg(x)
same = neg(negated)
y = add(same, 0)
return y
"""


class Failure(Exception):
    pass


def shell(command: str, folder: Path, inject: str = "") -> tuple[int, str]:
    folders = [ROOT / "tools", *([Path(PYTHON).parent] if PYTHON else []), os.environ["PATH"]]
    environment = {**os.environ, "PATH": ":".join(map(str, folders))}
    if inject:
        environment["LOCKSTEP_INJECT"] = inject
    result = subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    return result.returncode, result.stdout


def run(command: str, folder: Path, inject: str = "") -> str:
    print("  run    ", command)
    code, output = shell(re.sub(r"--time \S+", "--time 0.5s", command), folder, inject)
    if code not in (0, 1):
        raise Failure(f"exit code {code} from: {command}\n{output}")
    return output


@cache
def help_of(subcommand: str) -> str:
    return shell(f"lockstep {subcommand} --help", ROOT)[1]


def subcommands() -> list[str]:
    return re.findall(r"^  ([a-z]+) ", help_of("").split("Subcommands:")[1], re.MULTILINE)


def check_flags(arguments: str) -> None:
    words = re.split(r" (?:--|\||&&|#|;) ", arguments)[0].split()
    if not words[0].startswith("-") and words[0] not in subcommands():
        raise Failure(f"no such subcommand: {arguments}")
    known = help_of("bisect run" if words[:2] == ["bisect", "run"] else words[0])
    for flag in re.findall(r"(?<![^\s[])--?[a-z][a-z-]*", " ".join(words[1:])):
        if not re.search(rf"[ ,]{flag}[ ,\n]", known):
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
        if document := re.search(r"<<'(\w+)'", command):
            body, end, shown = shown.partition(f"\n{document[1]}\n")
            command += "\n" + body + end
        output = run(command, folder)
        lines = iter(output.splitlines())
        for line in filter(str.strip, shown.splitlines()):
            pattern = ".*".join(re.escape(part) for part in line.strip().split("…"))
            if line.strip() != "…" and not any(re.fullmatch(pattern, o.strip()) for o in lines):
                raise Failure(f"{command}\ndoes not print, or not in order:\n{line}\nin:\n{output}")


def check_script(block: str, folder: Path) -> None:
    for command in block.splitlines():
        if not command.startswith("lockstep "):
            continue
        check_flags(command.removeprefix("lockstep "))
        if NEEDS_MORE.search(command) or not has_its_files(command, folder):
            print("  flags  ", command)
        else:
            run(command, folder, FAULT)


def commands_in_prose(text: str) -> Iterator[str]:
    for code in re.findall(r"`([^`\n]+)`", text):
        arguments = code.removeprefix("lockstep ")
        if " -" in arguments and arguments.split()[0] in subcommands():
            yield arguments


def check_page(page: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    (folder / "tools").symlink_to(ROOT / "tools")
    (folder / "model.case").write_text(MODEL)
    if shell("lockstep convert model.case -o model.onnx", folder)[0] != 0:
        raise Failure("cannot make model.onnx")
    text = PROGRAM.sub("lockstep ", page.read_text())
    fence = re.compile(r"^```(\w*)[^\n]*\n(.*?)^```", re.MULTILINE | re.DOTALL)
    for language, block in fence.findall(text):
        joined = block.replace("\\\n", "")
        if language == "console" and (" python " in block) == bool(PYTHON):
            check_session(joined, folder)
        elif language == "sh" and not PYTHON:
            check_script(joined, folder)
    for arguments in commands_in_prose(fence.sub("", text)):
        check_flags(arguments)


def main() -> int:
    if os.environ.get("WITH_TORCH") and not PYTHON:
        sys.exit("run ci/targets")
    failed = False
    for name in sys.argv[1:]:
        print(name)
        try:
            check_page(ROOT / name, Path(os.environ["TEST_TMPDIR"]) / name)
        except Failure as failure:
            print(f"FAILED {name}: {failure}")
            failed = True
    return int(failed or len(sys.argv) < 2)


if __name__ == "__main__":
    sys.exit(main())
