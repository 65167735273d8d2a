"""What is particular to torch in the source of a program's own passes, ops and backend."""

from __future__ import annotations

import sys
from typing import Any

import torch

from lockstep_adapter.program.own_code import OwnCode

from ..calls.holders import dict_of
from ..calls.origins import origin_of
from ..open.terms import literal


class TorchCode(OwnCode):
    registering = ("register", "define", "impl", "custom_op", "triton_op", "load_library")

    def is_users(self, file: str) -> bool:
        return origin_of(file) == "user"

    def state_of(self, thing: Any) -> dict[str, Any] | None:
        return dict_of(thing)

    def need_op(self, op: str) -> None:
        self.ops.add(op)
        definition = torch._library.custom_ops.OPDEFS.get(op)
        home = getattr(getattr(definition, "_init_fn", None), "__module__", op.partition("::")[0])
        if home in sys.modules and home != "__main__":
            self.need_module(home)

    def spell(self, thing: Any, depth: int = 0) -> str:
        if isinstance(thing, (torch.dtype, torch.device)):
            return literal(thing)
        if isinstance(thing, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
            return f"torch.ops.{thing}"
        if isinstance(thing, (torch._ops._Ops, torch._ops._OpNamespace)):
            return str(thing.__name__)
        return super().spell(thing, depth)
