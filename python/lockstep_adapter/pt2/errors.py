"""The ways in which a conversion fails, and how a model's own text is shown in a message."""

import argparse
from collections import Counter

MAX_SHOWN_CHARACTERS = 240


class BadInput(Exception):
    """The file or a flag cannot be used. The message is for the user."""


class Unsupported(Exception):
    """One op has no translation. The message, if any, says what about it is lacking."""


def shown(text: str) -> str:
    """Short, and with nothing that a terminal would act on."""
    safe = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:MAX_SHOWN_CHARACTERS])
    return safe + ("..." if len(text) > MAX_SHOWN_CHARACTERS else "")


def first_line(error: BaseException) -> str:
    return shown(str(error).strip().partition("\n")[0] or type(error).__name__)


def unsupported_ops(counts: Counter[tuple[str, str]]) -> BadInput:
    """One error for all of them. `counts` is keyed by the op and the reason."""
    lines = [
        f"  {shown(op)} ({count} {'use' if count == 1 else 'uses'}){reason and ': '}{shown(reason)}"
        for (op, reason), count in sorted(counts.items())
    ]
    return BadInput("\n".join(["the model uses what Lockstep does not support:", *lines]))


def dimension(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=N with a size N")
    return name, int(size)
