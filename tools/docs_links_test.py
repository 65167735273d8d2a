#!/usr/bin/env python3
"""Checks what the manual points to, and what points to the manual.

A link must lead to a file and a heading, and each page must be linked from the README. A source path
or a Bazel label in inline code must exist. So must a page that any source file names.

It reads the whole checkout, which it finds through the README's link in Bazel's runfiles.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path("README.md").resolve().parent
FOLDERS = ("ci", "compiler", "fuzz", "golden", "harness", "python", "recipe", "tools")
FENCE = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")
SOURCE_PATH = re.compile(rf"`((?:{'|'.join(FOLDERS)})/[\w./*-]+)[ `]")
LABEL = re.compile(r"[` ]//([\w/]+):(\w+)")
NAMED_PAGE = re.compile(r"(?<![\w.-])docs/([\w-]+\.md)(?:#([\w-]+))?")


def prose_of(page: Path) -> str:
    return FENCE.sub("", page.read_text())


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(target: Path, anchor: str) -> bool:
    return target.exists() and (not anchor or anchor in anchors_of(target))


def is_label(package: str, name: str) -> bool:
    """A macro may make the target from a file's name."""
    build = ROOT / package / "BUILD"
    return build.exists() and (
        f'"{name}"' in build.read_text() or any(build.parent.glob(f"{name}.*"))
    )


def dead_ends_in_page(page: Path) -> Iterator[str]:
    prose = prose_of(page)
    for path, anchor in LINK.findall(prose):
        if not leads_somewhere(page.parent / path if path else page, anchor):
            yield f"{path}#{anchor}".rstrip("#")
    yield from (path for path in SOURCE_PATH.findall(prose) if not any(ROOT.glob(path)))
    for package, name in LABEL.findall(page.read_text()):
        if not is_label(package, name):
            yield f"//{package}:{name}"


def dead_ends_in_source(file: Path) -> Iterator[str]:
    for name, anchor in NAMED_PAGE.findall(file.read_text(errors="replace")):
        if not leads_somewhere(ROOT / "docs" / name, anchor):
            yield f"docs/{name}#{anchor}".rstrip("#")


def sources() -> Iterator[Path]:
    yield from (x for x in ROOT.iterdir() if x.is_file() and x.suffix != ".md")
    for top in (*FOLDERS, ".ci", ".github"):
        for folder, _, names in os.walk(ROOT / top):
            yield from (Path(folder, name) for name in names if not name.endswith(".pyc"))


def problems() -> Iterator[str]:
    readme, pages = ROOT / "README.md", sorted(ROOT.glob("docs/*.md"))
    if not pages or not (ROOT / "WORKSPACE").exists():
        yield f"{ROOT} is not the checkout"
    for page in [readme, ROOT / "CHANGELOG.md", *pages]:
        yield from (f"{page.name}: there is no {x}" for x in dead_ends_in_page(page))
    for file in sources():
        yield from (f"{file.relative_to(ROOT)}: there is no {x}" for x in dead_ends_in_source(file))
    linked = {ROOT / path for path, _ in LINK.findall(prose_of(readme))}
    yield from (f"README.md has no link to docs/{x.name}" for x in pages if x not in linked)


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or 0)
