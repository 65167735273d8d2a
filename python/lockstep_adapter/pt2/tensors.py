"""The weights, constants and example inputs of a .pt2 file, read without running a pickle's code."""

import io
import json
import pickle
import zipfile
from typing import Any

import torch
from torch import Tensor
from torch._export.serde.serialize import deserialize_scalar_type

from .errors import BadInput, shown

# An example that was exported as a fake tensor has no values.
FAKE_TENSOR = "torch._export.serde.serialize._reconstruct_fake_tensor"


def unpickled(data: bytes, what: str, advice: str = "") -> Any:
    """Tensors, numbers and plain containers, as `torch.save` wrote them."""
    if not data:
        return {}
    if not data.startswith(b"PK\x03\x04"):
        raise BadInput(f"its {what} are a bare pickle, which could run code{advice}")
    try:
        with torch.serialization.safe_globals([(lambda *_: None, FAKE_TENSOR)]):
            return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        names = torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(data))
        held = shown(", ".join(sorted(names))) or "more than tensors"
        raise BadInput(
            f"its {what} hold {held}, and loading that could run code{advice}"
        ) from error


def payloads(archive: zipfile.ZipFile, folder: str, what: str) -> dict[str, Tensor]:
    """The "weights" or the "constants", on the CPU. Those that shared memory do so again."""
    if f"{folder}/model.pt" in archive.namelist():
        return dict(unpickled(archive.read(f"{folder}/model.pt"), what))
    storages: dict[str, Tensor] = {}
    tensors = {}
    for name, entry in json.loads(archive.read(f"{folder}/model_{what}_config.json"))[
        "config"
    ].items():
        meta, file = entry["tensor_meta"], entry["path_name"]
        if entry["use_pickle"] or meta is None:
            raise BadInput(
                f"{shown(name)} is not a plain tensor, and loading its pickle could run code"
            )
        dtype = deserialize_scalar_type(meta["dtype"])
        sizes, strides = ([size["as_int"] for size in meta[key]] for key in ("sizes", "strides"))
        if file not in storages and (data := bytearray(archive.read(f"{folder}/{file}"))):
            storages[file] = torch.frombuffer(data, dtype=torch.uint8)
        if file in storages:
            offset = meta["storage_offset"]["as_int"]
            tensor = storages[file].view(dtype).as_strided(sizes, strides, offset)
        else:
            device = "meta" if meta["device"]["type"] == "meta" else "cpu"
            tensor = torch.zeros(sizes, dtype=dtype, device=device)
        tensors[name] = torch.nn.Parameter(tensor, False) if entry["is_param"] else tensor
    return tensors
