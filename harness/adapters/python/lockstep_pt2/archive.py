"""Opens a .pt2 file, and says what is wrong with one that does not open."""

import functools
import json
import logging
import zipfile
from collections import Counter
from pathlib import Path

import torch
from torch.export import ExportedProgram

from .errors import BadInput, first_line, unsupported_ops

PROGRAM_ENTRIES = ("/models/model.json", "serialized_exported_program.json")
CHUNK_BYTES = 1 << 20


class LoggedErrors(logging.Handler):
    """`torch.export.load` logs the cause of a failure, and raises an error that lacks it."""

    def __init__(self) -> None:
        super().__init__()
        self.errors: list[BaseException] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            self.errors.append(record.exc_info[1])


def read_program_text(path: Path) -> bytes:
    """Also checks every entry's checksum, since PyTorch would load damaged weights silently."""
    try:
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                # PyTorch can be told to leave checksums out.
                if entry.CRC:
                    with archive.open(entry) as stream:
                        while stream.read(CHUNK_BYTES):
                            pass
            programs = [name for name in archive.namelist() if name.endswith(PROGRAM_ENTRIES)]
            text = archive.read(programs[0]) if programs else None
    except OSError as error:
        raise BadInput(f"cannot read it: {error.strerror or error}") from error
    except Exception as error:
        raise BadInput(f"it is damaged, or not a .pt2 file: {first_line(error)}") from error
    if text is None:
        raise BadInput("it holds no exported program; save one with torch.export.save")
    return text


def unregistered_ops(program_text: bytes) -> Counter[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()

    def visit(item: dict[str, object]) -> None:
        target = item.get("target")
        if isinstance(target, str) and target.startswith("torch.ops."):
            name = target.removeprefix("torch.ops.")
            try:
                functools.reduce(getattr, name.split("."), torch.ops)
            except (AttributeError, RuntimeError):
                counts[name, f"PyTorch {torch.__version__} has no such op"] += 1

    try:
        json.loads(program_text, object_hook=visit)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"its program is damaged: {first_line(error)}") from error
    return counts


def load(path: Path) -> ExportedProgram:
    if missing := unregistered_ops(read_program_text(path)):
        raise unsupported_ops(missing)
    log, logged = logging.getLogger("torch.export"), LoggedErrors()
    handlers, propagate = log.handlers, log.propagate
    log.handlers, log.propagate = [logged], False
    try:
        with path.open("rb") as stream:
            return torch.export.load(stream)
    except Exception as error:
        cause = logged.errors[0] if logged.errors else error
        while cause.__cause__:
            cause = cause.__cause__
        reason = f"{type(cause).__name__}: {first_line(cause)}"
        raise BadInput(f"PyTorch {torch.__version__} cannot load it: {reason}") from error
    finally:
        log.handlers, log.propagate = handlers, propagate
