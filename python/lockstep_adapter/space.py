"""Tells a full disk, which is the machine's failure, from a failure of the compiler."""

from __future__ import annotations

import errno
import os
import tempfile
from collections.abc import Iterator

from .messages import Unavailable

# A C++ compiler, ptxas or Triton passes on only the text. C libraries word the second differently.
PHRASES = ["No space left on device", "Disk quota exceeded", "Quota exceeded"]
# A tool that fails removes its partial files, so some room is left even then.
LEAST_ROOM_BYTES = 4 << 20


def causes(error: BaseException) -> Iterator[BaseException]:
    found = [error]
    for cause in found:
        yield cause
        linked = (getattr(cause, "inner_exception", None), cause.__cause__, cause.__context__)
        found += [x for x in linked if isinstance(x, BaseException) and x not in found]


def full(why: str) -> Unavailable:
    return Unavailable(f"the target ran out of disk space: {why}\nFree some, or set TMPDIR.")


def raise_if_about_space(error: BaseException) -> None:
    for cause in causes(error):
        if isinstance(cause, Unavailable):
            raise cause
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
            raise full(str(cause))
        # A failed subprocess keeps its output out of its text.
        said = [cause, getattr(cause, "output", None), getattr(cause, "stderr", None)]
        texts = (x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in said)
        for line in "\n".join(texts).splitlines():
            if any(phrase in line for phrase in PHRASES):
                raise full(line.strip()[-300:])


def require_room(folder: str) -> None:
    """For a failure that does not name its cause, such as a library that was cut short."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            os.posix_fallocate(file.fileno(), 0, LEAST_ROOM_BYTES)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise full(f"{folder}: {error.strerror}") from None
