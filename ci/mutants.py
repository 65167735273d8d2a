#!/usr/bin/env python3
"""Measures what the fuzzer finds, on faults that nobody chose.

It changes one token of the compiler's source at a time, in a copy of the checkout, builds the command
and fuzzes with its defaults. A mutant that is not caught must be in ci/harmless_mutants.txt with a
reason, or it counts as missed. The same command resumes. With more --seconds it tries the missed ones
again, so a short first round shows which to read.
"""

import argparse
import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ["passes", "autograd", "lowering", "schedule", "codegen"]
# clang-format puts spaces only around binary operators, which tells them from a template's brackets.
CHANGES = {
    " < ": " <= ",
    " <= ": " < ",
    " > ": " >= ",
    " >= ": " > ",
    " == ": " != ",
    " != ": " == ",
    " + ": " - ",
    " - ": " + ",
    " * ": " + ",
    " / ": " * ",
    " % ": " / ",
    " && ": " || ",
    " || ": " && ",
    "std::min(": "std::max(",
    "std::max(": "std::min(",
    "return true": "return false",
    "return false": "return true",
}
TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|//.*|' + "|".join(map(re.escape, CHANGES)))
# A planted fault, a check and a message are no part of what the compiler computes.
LEFT_ALONE = re.compile(r"(?i)fault|LS_CHECK|Invalid\(|Unsupported\(|Internal\(|^#")


@dataclass
class Mutant:
    file: str
    number: int  # Of its line, from 0.
    before: str
    after: str

    @property
    def name(self) -> str:
        """It stays the same while its line does."""
        text = f"{self.file} {self.before.strip()} {self.after.strip()}"
        return hashlib.sha1(text.encode()).hexdigest()[:10]


def mutants_in(tree: Path) -> Iterator[Mutant]:
    paths = [path for name in FOLDERS for path in (tree / "compiler" / name).glob("*.cc")]
    for path in sorted(path for path in paths if "test" not in path.name):
        for number, line in enumerate(lines := path.read_text().split("\n")):
            is_planted = any("Fault::" in x for x in lines[max(number - 2, 0) : number])
            for token in [] if is_planted or LEFT_ALONE.search(line) else TOKEN.finditer(line):
                if token[0] in CHANGES:
                    after = line[: token.start()] + CHANGES[token[0]] + line[token.end() :]
                    yield Mutant(str(path.relative_to(tree)), number, line, after)


def cpu_seconds_of(process: int) -> float:
    """With all its descendants, living or dead."""
    try:
        fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
        children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    own = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return own + sum(cpu_seconds_of(int(child)) for child in children)


def outcome_in(tree: Path, seconds: int) -> str:
    quiet: dict[str, Any] = {
        "cwd": tree,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
    }
    if subprocess.run(
        ["tools/bazel", "build", "//tools:lockstep"], check=False, **quiet
    ).returncode:
        return "does not build"
    flags = ["--time=24h", "--findings=1", "--jobs=1", "--no-triage"]
    with subprocess.Popen(["bazel-bin/tools/lockstep", "fuzz", *flags], **quiet) as fuzzer:
        try:
            while fuzzer.poll() is None and cpu_seconds_of(fuzzer.pid) < seconds:
                time.sleep(0.2)
        finally:
            fuzzer.send_signal(signal.SIGINT)
    if fuzzer.returncode not in (0, 1):
        # With too much skipped, or with the generator itself broken, a user would know too.
        return f"caught by exit code {fuzzer.returncode}"
    return "caught" if fuzzer.returncode else f"survived {seconds}"


def try_mutant(tree: Path, mutant: Mutant, seconds: int) -> str:
    path = tree / mutant.file
    text = path.read_text()
    lines = text.split("\n")
    lines[mutant.number] = mutant.after
    path.write_text("\n".join(lines))
    try:
        return outcome_in(tree, seconds)
    finally:
        path.write_text(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the copy and the results")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", default="0")
    parser.add_argument("--seconds", type=int, default=60, help="of CPU time, for each")
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tree, record = given.folder / "tree", given.folder / "outcomes.json"
    if not tree.exists():
        subprocess.run(["git", "clone", "-q", ROOT, tree], check=True)
    subprocess.run(["git", "checkout", "-q", "."], cwd=tree, check=True)
    outcomes = json.loads(record.read_text()) if record.exists() else {}
    # A false alarm that comes late would count for every mutant that lasts so long.
    if outcomes.get("unchanged for", 0) < given.seconds:
        if "survived" not in (unchanged := outcome_in(tree, given.seconds * 3 // 2)):
            sys.exit(f"the unchanged compiler must pass, but: {unchanged}")
        outcomes["unchanged for"] = given.seconds
    order = lambda mutant: hashlib.sha1(f"{given.seed} {mutant.name}".encode()).digest()
    listed = (ROOT / "ci/harmless_mutants.txt").read_text().splitlines()
    harmless = {line.split()[0] for line in listed if line.strip() and line[0] != "#"}
    counts: Counter[str] = Counter()
    for mutant in sorted({x.name: x for x in mutants_in(tree)}.values(), key=order)[: given.count]:
        survived = re.fullmatch(r"survived (\d+)", outcomes.get(mutant.name, ""))
        had_less = survived and int(survived[1]) < given.seconds and mutant.name not in harmless
        if mutant.name not in outcomes or had_less:
            outcomes[mutant.name] = try_mutant(tree, mutant, given.seconds)
            record.write_text(json.dumps(outcomes, indent=1))
        outcome = outcomes[mutant.name]
        if outcome.startswith("survived"):
            outcome = "harmless" if mutant.name in harmless else "missed"
        counts[outcome.split(" by ")[0]] += 1
        print(f"{mutant.name} {mutant.file}:{mutant.number + 1}: {outcome}", flush=True)
        if outcome == "missed":
            print(f"  - {mutant.before.strip()}\n  + {mutant.after.strip()}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    return int(counts["missed"] > 0.05 * (counts["missed"] + counts["caught"]))


if __name__ == "__main__":
    sys.exit(main())
