"""The arguments of an open graph's calls. Their values wait in .npy files of the scratch folder."""

from __future__ import annotations

import ast
import base64
import ctypes
import hashlib
import inspect
import math
import os
from collections import Counter
from pathlib import Path
from typing import Any

import torch

from lockstep_adapter import Invalid, Json, Tensor
from lockstep_adapter.messages import NUMPY_DTYPES

from ..calls.tensors import is_plain
from ..values import DTYPES, tensor_literal
from .terms import Inexpressible, literal, named, term_of, value_of

TORCH_DTYPES = {
    ours: getattr(torch, name) for ours, name in (NUMPY_DTYPES | {"bf16": "bfloat16"}).items()
}
OUR_DTYPES = {theirs: ours for ours, theirs in TORCH_DTYPES.items()}
HEADER_BYTES = 512
MOST_ELEMENTS_AS_TEXT = 4096
ATTRIBUTES = ("grad", "leaf", "parameter", "strides", "offset", "memory", "dynamic", "device", "as")


def laid_out(values, strides, offset=0, memory=None):  # type: ignore[no-untyped-def]
    end = offset + 1 + sum(max(size - 1, 0) * step for size, step in zip(values.shape, strides))
    base = values.new_zeros(end) if memory is None else memory
    base = base if base.dtype == values.dtype else base.view(values.dtype)
    base[torch.arange(end).as_strided(values.shape, strides, offset)] = values
    view = base.as_strided(values.shape, strides, offset)
    return view.detach() if memory is None else view


def as_result(leaf):  # type: ignore[no-untyped-def]
    return torch.empty_strided(
        leaf.shape, leaf.stride(), dtype=leaf.dtype, device=leaf.device
    ).copy_(leaf)


def bytes_of(dense: torch.Tensor) -> memoryview:
    return memoryview(
        (ctypes.c_char * dense.nbytes).from_address(dense.data_ptr()) if dense.nbytes else b""
    )


def attributes_of(argument: Json) -> Json:
    found = {given["key"]: value_of(given) for given in argument["attributes"]}
    if unknown := [key for key in found if key not in ATTRIBUTES]:
        raise Invalid(
            f"an input has no attribute {unknown[0]!a}; there are {', '.join(ATTRIBUTES)}"
        )
    is_count = lambda x: type(x) is int and 0 <= x < 2**40
    lists = [found.get(key, []) for key in ("strides", "dynamic")]
    if not all(isinstance(x, list) and all(map(is_count, x)) for x in lists):
        raise Invalid("`strides` and `dynamic` take lists of numbers that are not negative")
    if not is_count(found.get("offset", 0)) or not is_count(found.get("memory", 0)):
        raise Invalid("`offset` and `memory` take numbers that are not negative")
    if not isinstance(found.get("as", torch.bool), torch.dtype) or found.get(
        "device", "cpu"
    ) not in ("cpu", "cuda"):
        raise Invalid('`as` takes a dtype, and `device` takes "cpu" or "cuda"')
    return found


class Store:
    def __init__(self, scratch: str) -> None:
        self.folder = Path(scratch, "values")

    def write(self, tensor: torch.Tensor) -> Json:
        dense = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor)
        dtype, size = OUR_DTYPES[dense.dtype], dense.element_size()
        kind = {"bool": "|b1", "bf16": "|V2"}.get(dtype, f"<{dtype[0]}{size}")
        facts = repr({"descr": kind, "fortran_order": False, "shape": tuple(dense.shape)})
        header = b"\x93NUMPY\x01\x00" + (HEADER_BYTES - 10).to_bytes(2, "little")
        header += facts.encode().ljust(HEADER_BYTES - 11) + b"\n"
        digest = hashlib.sha1(header)
        digest.update(bytes_of(dense))
        path = self.folder / f"{digest.hexdigest()}.npy"
        if not path.exists():
            self.folder.mkdir(exist_ok=True)
            with open(part := f"{path}.{os.getpid()}", "wb") as file:
                file.write(header)
                file.write(bytes_of(dense))
            os.replace(part, path)
        return {"dtype": dtype, "shape": list(dense.shape), "held": str(path)}

    def describe(self, values: Json, device: str) -> Json:
        """The arguments of one call, by name."""
        tensors = [x for x in values.values() if isinstance(x, torch.Tensor)]
        if not all(map(is_plain, tensors)):
            raise Inexpressible("a tensor that is not a plain one")
        users = Counter(id(x.untyped_storage()) for x in tensors if x.numel())
        shared = [key for key, count in users.items() if count > 1]
        described = {}
        for name, value in values.items():
            if isinstance(value, torch.Tensor):
                memory = id(value.untyped_storage())
                described[name] = self.describe_tensor(
                    value, device, shared.index(memory) if memory in shared else None
                )
            elif type(value) in (bool, int, float):
                described[name] = {"number": term_of(value)}
            else:
                raise Inexpressible(type(value).__name__)
        return described

    def describe_tensor(self, tensor: torch.Tensor, device: str, memory: int | None) -> Json:
        is_dense = tensor.stride() == torch.empty(tensor.shape, device="meta").stride()
        attributes = {
            "grad": tensor.requires_grad or None,
            "leaf": None if tensor.is_leaf else False,
            "parameter": isinstance(tensor, torch.nn.Parameter) or None,
            "strides": None if is_dense and memory is None else list(tensor.stride()),
            "offset": None if memory is None else tensor.storage_offset() or None,
            "memory": memory,
            "device": None if tensor.device.type == device else tensor.device.type,
            "as": None if tensor.dtype in OUR_DTYPES else tensor.dtype,
        }
        plain = tensor.detach().resolve_conj().resolve_neg()
        if plain.is_complex():
            plain = torch.view_as_real(plain)
        elif plain.dtype not in OUR_DTYPES:
            plain = plain.view(TORCH_DTYPES[f"u{8 * plain.element_size()}"])
        listed = [named(key, value) for key, value in attributes.items() if value is not None]
        return self.write(plain) | {"attributes": listed}

    def values_of(self, argument: Json) -> torch.Tensor:
        dtype, shape = TORCH_DTYPES[argument["dtype"]], argument["shape"]
        if not math.prod(shape):
            return torch.empty(shape, dtype=dtype, device="cpu")
        if "held" not in argument:
            data = bytearray(Tensor.read(argument).data)
            return torch.frombuffer(data, dtype=dtype).view(shape).clone()
        path = argument["held"]
        whole = torch.from_file(path, size=os.path.getsize(path), dtype=torch.uint8, device="cpu")
        facts = ast.literal_eval(bytes(whole[10:HEADER_BYTES].tolist()).decode())
        held = whole[HEADER_BYTES:].view(dtype).view(facts["shape"])
        return held[tuple(map(slice, shape))].clone(memory_format=torch.contiguous_format)


class Arguments:
    """One call as Python statements, which both the adapter and a script run."""

    def __init__(self, call: Json, names: dict[str, str], device: str) -> None:
        self.call, self.names, self.device = call, names, device

    def lines(self, spell_values: Any) -> list[str]:
        """`spell_values` gives an expression for the values of a named input, on the CPU. It must
        be no view, since the compiler traces an input's base too."""
        lines = []
        memories: dict[int, tuple[Any, ...]] = {}
        for name, argument in self.call.items():
            if "number" in argument:
                lines.append(f"{self.names[name]} = {literal(value_of(argument['number']))}")
                continue
            has, text = attributes_of(argument), spell_values(name)
            shape, size = argument["shape"], TORCH_DTYPES[argument["dtype"]].itemsize
            if dtype := has.get("as"):
                text = (
                    f"torch.view_as_complex({text})"
                    if dtype.is_complex
                    else f"{text}.view({dtype})"
                )
                shape, size = shape[: len(shape) - dtype.is_complex], dtype.itemsize
            device = has.get("device", self.device)
            text += f".to({device!a})" * (device != "cpu")
            strides = has.get("strides", list(torch.empty(shape, device="meta").stride()))
            offset = has.get("offset", 0)
            if "memory" in has:
                end = offset + 1 + sum(max(n - 1, 0) * step for n, step in zip(shape, strides))
                most = max(memories.get(has["memory"], (0,))[0], -(-end * size // 16) * 16)
                memories[has["memory"]] = most, device, TORCH_DTYPES[argument["dtype"]]
                text = f"laid_out({text}, {strides}, {offset}, memory[{has['memory']}])"
            elif "strides" in has or offset:
                text = f"laid_out({text}, {strides}{f', {offset}' * bool(offset)})"
            if has.get("parameter"):
                text = f"torch.nn.Parameter({text}{', False' * (not has.get('grad'))})"
            elif has.get("grad"):
                text += ".requires_grad_()"
                text = text if has.get("leaf", True) else f"as_result({text})"
            lines.append(f"{self.names[name]} = {text}")
            for axis in has.get("dynamic", []):
                lines.append(f"torch._dynamo.maybe_mark_dynamic({self.names[name]}, {axis})")
        made = ", ".join(
            f"{key}: torch.zeros({most // dtype.itemsize}, dtype={dtype}, device={device!a})"
            for key, (most, device, dtype) in memories.items()
        )
        return [f"memory = {{{made}}}"] * bool(made) + lines

    def make(self, store: Store) -> Json:
        """By their names in the source."""
        values = lambda name: store.values_of(self.call[name])
        namespace = {"torch": torch, "laid_out": laid_out, "as_result": as_result, "keep": values}
        with torch.inference_mode(False), torch.enable_grad():
            exec("\n".join(self.lines(lambda name: f"keep({name!a})")), namespace)
        return {self.names[name]: namespace[self.names[name]] for name in self.call}

    def script_lines(self, store: Store) -> list[str]:
        def spell_values(name: str) -> str:
            dense, dtype = store.values_of(self.call[name]), self.call[name]["dtype"]
            data = bytes(bytes_of(dense))
            if dense.numel() <= MOST_ELEMENTS_AS_TEXT and dtype in DTYPES:
                text = tensor_literal(Tensor(dtype, list(dense.shape), data), "")
                return text + ".clone()" * (".reshape(" in text)
            encoded = f"bytearray(base64.b64decode({base64.b64encode(data).decode()!a}))"
            return f"torch.frombuffer({encoded}, dtype={dense.dtype}).view({list(dense.shape)}).clone()"

        return self.lines(spell_values)


def helpers_for(text: str) -> list[str]:
    used = [function for function in (laid_out, as_result) if f"{function.__name__}(" in text]
    return [inspect.getsource(f).replace("  # type: ignore[no-untyped-def]", "") for f in used]
