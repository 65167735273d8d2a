"""Cases and tensors as the protocol carries them, and the ways to turn a request down."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
Settings = dict[str, str]

NUMPY_DTYPES = {"bool": "bool"} | {
    f"{kind[0]}{bits}": f"{kind}{bits}"
    for kind in ("int", "uint", "float")
    for bits in (8, 16, 32, 64)
    if (kind, bits) != ("float", 8)
}


class Unsupported(Exception):
    """The compiler does not claim to handle this case. It is counted as a skip."""


def refusal(who: str, said: str) -> Unsupported:
    """A skip in a compiler's own words. Its reason ends at a quote or a bracket, so those go."""
    first = re.sub(r"""['"()\[\]{}]""", "", said.strip().partition("\n")[0])
    return Unsupported(f"{who}: {first}\n{said}")


class NoEffect(Unsupported):
    """A setting had nothing to act on in this case, so a pass would say nothing about it."""

    def __str__(self) -> str:
        return f"no effect: {super().__str__()}"


class Unavailable(Exception):
    """The machine lacks something. The command ends with exit code 3."""


class Invalid(Exception):
    """The user gave something wrong. The command ends with exit code 2."""


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: list[int]
    data: bytes  # Row-major and little-endian.

    @staticmethod
    def read(message: Json) -> Tensor:
        return Tensor(message["dtype"], message["shape"], base64.b64decode(message["data"]))

    def write(self) -> Json:
        data = base64.b64encode(self.data).decode()
        return {"dtype": self.dtype, "shape": self.shape, "data": data}

    @staticmethod
    def from_numpy(array: Any) -> Tensor:
        dtype = array.dtype
        ours = "bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"
        if ours not in NUMPY_DTYPES or not dtype.isnative:
            raise Unsupported(f"the dtype {dtype}")
        return Tensor(ours, list(array.shape), array.tobytes())

    def to_numpy(self) -> Any:
        import numpy

        if self.dtype not in NUMPY_DTYPES:
            raise Unsupported(f"NumPy has no {self.dtype}")
        return numpy.frombuffer(bytearray(self.data), NUMPY_DTYPES[self.dtype]).reshape(self.shape)


@dataclass(frozen=True)
class Case:
    inputs: list[Tensor]
    graph: Json  # Empty if the adapter takes ONNX.
    onnx: bytes  # Empty if it does not.

    @staticmethod
    def read(message: Json) -> Case:
        return Case(
            [Tensor.read(tensor) for tensor in message["inputs"]],
            message.get("graph", {}),
            base64.b64decode(message.get("onnx", "")),
        )
