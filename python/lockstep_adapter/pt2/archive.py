"""Opens a .pt2 file without running its code, and says what is wrong with one that does not open.

`torch.export.load` would unpickle without restriction, and load any compiled library in the file.
Here only the program and its tensors are read, and PyTorch gets them once they are known to be data.
"""

import json
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch._export.serde.serialize import SerializedArtifact, deserialize
from torch.export import ExportedProgram

from .errors import BadInput, first_line
from .screening import screened
from .tensors import payloads, unpickled

PROGRAM = "/models/model.json"
# Up to PyTorch 2.7, a file had this and three pickles.
FLAT_PROGRAM = "serialized_exported_program.json"
WITHOUT_EXAMPLES = "; set the program's example_inputs to None before saving it"


class Archive(zipfile.ZipFile):
    """Checks each entry that it reads against its checksum, where there is one."""

    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        entry = self.getinfo(name)
        # PyTorch can be told to leave checksums out, and zipfile skips one that is None.
        entry.CRC = entry.CRC or None  # type: ignore[assignment]
        return super().read(entry, pwd)


def read_parts(archive: Archive) -> SerializedArtifact:
    names = archive.namelist()
    name = next((n for n in names if n.endswith(PROGRAM) or n == FLAT_PROGRAM), None)
    if name is None:
        raise BadInput("it holds no exported program; save one with torch.export.save")
    program = json.dumps(screened(json.loads(archive.read(name)))).encode()
    if name == FLAT_PROGRAM:
        weights = unpickled(archive.read("serialized_state_dict.pt"), "weights")
        constants = unpickled(archive.read("serialized_constants.pt"), "constants")
        saved = archive.read("serialized_example_inputs.pt")
    else:
        data = name.removesuffix(PROGRAM) + "/data"
        weights = payloads(archive, f"{data}/weights", "weights")
        constants = payloads(archive, f"{data}/constants", "constants")
        saved = archive.read(f"{data}/sample_inputs/model.pt")
    examples = unpickled(saved, "example inputs", WITHOUT_EXAMPLES)
    # PyTorch would take bytes for another pickle.
    return SerializedArtifact(program, dict(weights), dict(constants), tuple(examples))


def load(path: Path) -> ExportedProgram:
    try:
        with Archive(path) as archive:
            parts = read_parts(archive)
    except BadInput:
        raise
    except OSError as error:
        raise BadInput(f"cannot read it: {error.strerror or error}") from error
    except Exception as error:
        raise BadInput(f"it is damaged, or not a .pt2 file: {first_line(error)}") from error
    try:
        return deserialize(parts)
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        reason = f"{type(cause).__name__}: {first_line(cause)}"
        raise BadInput(f"PyTorch {torch.__version__} cannot load it: {reason}") from error
