"""Which value of the graph each real tensor stands for, and how ops are added to that graph."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from .errors import Unsupported
from .graph import Graph, Value

# The attribute of a tensor that holds its Value, or the reason why it has none. For a complex
# tensor it holds a real one, with the two parts along its last axis.
TAG = "_lockstep_value"


class Recorder(TorchDispatchMode):
    """All that a rule needs of the tracer, which adds the choice of a rule for each op."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph
        self.taken: Tensor | None = None  # In a branch that may not be taken: whether it is.
        self._paused = False

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Ops run without being recorded."""
        before, self._paused = self._paused, True
        try:
            yield
        finally:
            self._paused = before

    @contextmanager
    def branch(self, condition: Tensor, when: bool) -> Iterator[None]:
        """What is recorded counts only if the condition is `when`."""
        outer = self.taken
        with self:
            taken = condition.reshape(()).bool()
            taken = taken if when else ~taken
            self.taken = taken if outer is None else outer & taken
        try:
            yield
        finally:
            self.taken = outer

    def bind(self, tensor: Tensor, value: Value | Tensor | str) -> Tensor:
        setattr(tensor, TAG, value)
        return tensor

    def value(self, tensor: Tensor) -> Value:
        if not hasattr(tensor, TAG):
            # No recorded op made it, so it is a literal in a rule or a decomposition.
            with self.paused():
                self.bind(tensor, self.graph.separate(self.graph.constant(tensor.clone())))
        value = getattr(tensor, TAG)
        if not isinstance(value, Value):
            raise Unsupported(value if isinstance(value, str) else "complex numbers")
        return value

    def pairs(self, tensor: Tensor) -> Tensor:
        pairs = getattr(tensor, TAG, None)
        if not isinstance(pairs, Tensor):
            raise Unsupported("complex numbers")
        return pairs

    def emit(self, op: str, operands: list[Tensor], attrs: dict[str, Any], likes: Any) -> Any:
        """Returns tensors of their own, since one of `likes` may already stand for a value."""
        values = [self.value(operand) for operand in operands]
        with self.paused():
            tensors = [like.detach() for like in pytree.tree_leaves(likes)]
            for tensor, value in zip(tensors, self.graph.add(op, values, attrs, tensors)):
                self.bind(tensor, value)
        return tensors[0] if isinstance(likes, Tensor) else tensors
