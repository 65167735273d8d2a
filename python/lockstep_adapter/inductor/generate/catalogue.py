"""Valid and invalid calls of each op, from the catalogue that torch tests itself with.

A sample is run, and the call that it makes is noted. So nothing here knows any op's arguments.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import itertools
import random
import re
import sys
import types
import unittest
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from ..calls.ambient import Draws
from ..calls.tensors import is_plain
from ..open.ops import functions, is_method, name_of
from ..open.terms import Inexpressible, term_of

MOST_SAMPLES, MOST_KEPT, MOST_ELEMENTS = 400, 48, 20_000
# An op's samples are made in the first of these that it takes, which tells its data from its indices.
SAMPLE_DTYPES = (torch.float32, torch.int32, torch.complex64, torch.int64, torch.bool)


@dataclass
class Sample:
    op: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def name_in_case(function: Any) -> str | None:
    name = getattr(function, "__name__", "")
    if name == "__get__":
        name = function.__self__.__name__
    elif name == "__getitem__":
        return "operator::getitem"
    elif getattr(torch.Tensor, name, None) is not function:
        return name_of(function)
    return f"Tensor::{name}" if is_method(name) else None


class Recorder(TorchFunctionMode):
    def __init__(self) -> None:
        self.calls: list[tuple[Any, Any, Any, Any]] = []

    def __torch_function__(
        self, function: Any, kinds: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        try:
            result = function(*args, **kwargs or {})
        except Exception as error:
            self.calls.append((function, args, kwargs or {}, error))
            raise
        self.calls.append((function, args, kwargs or {}, result))
        return result


def fits_in_case(thing: Any) -> bool:
    if isinstance(thing, torch.Tensor):
        return is_plain(thing) and thing.is_cpu and thing.numel() <= MOST_ELEMENTS
    try:
        return bool(term_of(thing))
    except Inexpressible:
        return False


def plain(thing: Any) -> Any:
    """Without the subclasses of tuple, and with copies, since the call may write."""
    if isinstance(thing, (tuple, list)):
        return (list if isinstance(thing, list) else tuple)(map(plain, thing))
    return thing.detach().clone() if torch.is_tensor(thing) and is_plain(thing) else thing


def record(function: Any, given: Any, raises: bool) -> Sample | None:
    with Recorder() as recorder:
        try:
            result = function(given.input, *given.args, **given.kwargs)
        except Exception as error:
            result = error
    made = next((call for call in recorder.calls if call[3] is result), None)
    if not made or isinstance(result, Exception) != raises or not (op := name_in_case(made[0])):
        return None
    # The graph's settings say where it runs.
    kwargs = {k: plain(x) for k, x in made[2].items() if k not in ("device", "requires_grad")}
    sample = Sample(op, plain(made[1]), kwargs)
    return sample if all(map(fits_in_case, tree_leaves((sample.args, kwargs)))) else None


class Entry:
    """An op, or one form of it."""

    def __init__(self, info: Any) -> None:
        self.info, self.name = info, info.name
        self.dtypes = info.supported_dtypes("cpu")
        self.dtype = next((x for x in SAMPLE_DTYPES if x in self.dtypes), None)

    def has_two_alike(self, sample: Sample) -> bool:
        """Whether its first tensor has the shape of a later one."""
        leaves = tree_leaves((sample.args, sample.kwargs))
        shapes = [x.shape for x in leaves if torch.is_tensor(x) and x.dtype == self.dtype]
        return len(shapes) > 1 and shapes[0] in shapes[1:]

    @property
    def is_simple(self) -> bool:
        """Whether it takes one tensor and nothing else, which leaves little to get wrong."""
        return all(len(x.args) + len(x.kwargs) == 1 for x in self.samples)

    def collect(self, make: Any, raises: bool) -> list[Sample]:
        """The same, whatever was drawn before."""
        usual = Draws()
        listed: list[Any] = []
        torch.manual_seed(0)
        random.seed(0)
        if numpy := sys.modules.get("numpy"):
            numpy.random.seed(0)
        # Some need what is not installed, or give up part of the way.
        with contextlib.suppress(Exception):
            listed.extend(itertools.islice(make(), MOST_SAMPLES))
        kept = random.sample(listed, min(len(listed), MOST_KEPT))
        samples = [record(self.info.op, given, raises) for given in kept]
        usual.put_back()
        return [sample for sample in samples if sample]

    @functools.cached_property
    def samples(self) -> list[Sample]:
        sizes = {"num_input_tensors": [1, 2]} if self.name.startswith("_foreach") else {}
        return self.collect(lambda: self.info.sample_inputs("cpu", self.dtype, **sizes), False)

    @functools.cached_property
    def refused(self) -> list[Sample]:
        return self.collect(lambda: (x.sample_input for x in self.info.error_inputs("cpu")), True)


def forms_of(op: str) -> dict[str, str]:
    """The same op as a method, and as one that writes to its first operand."""
    name = op.rpartition("::")[2].rpartition(".")[2]
    forms = {"in place": f"{op}_"} if f"{op}_" in functions() else {}
    forms |= {"in place": f"Tensor::{name}_"} if is_method(name + "_") else {}
    return forms | ({"method": f"Tensor::{name}"} if is_method(name) else {})


def torchs_catalogue() -> Iterable[Any]:
    if importlib.util.find_spec("expecttest") is None:
        # It is needed only as a base class of torch's tests, and seldom installed.
        sys.modules["expecttest"] = stand_in = types.ModuleType("expecttest")
        vars(stand_in)["TestCase"] = unittest.TestCase
    from torch.testing._internal import common_methods_invocations as listed

    of_lists = [
        x for name, x in sorted(vars(listed).items()) if re.fullmatch("foreach_.*_op_db", name)
    ]
    return itertools.chain(listed.op_db, *of_lists)


@functools.cache
def entries() -> list[Entry]:
    # What `empty` and its kin return is anyone's guess.
    known = [Entry(x) for x in torchs_catalogue() if "empty" not in x.name]
    return [entry for entry in known if entry.dtype]
