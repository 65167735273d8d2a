"""A way round Inductor's C++ code generator: its loop-level IR, run as ops on whole tensors.

Turning a lowering off also takes its op away from the code generator, and so hides that stage's
faults. This keeps the lowerings, so it tells the two apart. A loop with something that is not
translated here still goes to the code generator. A repro script includes this text.
"""

import math
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch._inductor.codegen.cpp import CppScheduling
from torch._inductor.virtualized import V

SWITCH = "cpp_codegen/kernels"
SAME_NAME = """
abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_left_shift bitwise_not bitwise_or
bitwise_right_shift bitwise_xor ceil copysign cos cosh eq erf erfc erfinv exp exp2 expm1 floor fmod
ge gt hypot isinf isnan le lgamma log log10 log1p log2 logical_and logical_not logical_or logical_xor
lt maximum minimum mul ne neg nextafter pow reciprocal relu remainder round rsqrt sigmoid sign
signbit sin sinh sqrt square sub tan tanh trunc where
""".split()
POINTWISE = {name: f"torch.{name}({{all}})" for name in SAME_NAME} | {
    "and_": "{0} & {1}",
    "or_": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "truediv": "{0} / {1}",
    "div_rn": "{0} / {1}",
    "floordiv": "{0} // {1}",
    "truncdiv": "torch.div({all}, rounding_mode='trunc')",
    "mod": "torch.fmod({all})",
    "fma": "torch.addcmul({2}, {0}, {1})",
    "mul_rn": "{0} * {1}",
    "identity": "{0}",
}
REDUCTIONS = {
    "sum": "{}.sum(-1)",
    "prod": "{}.prod(-1)",
    "max": "{}.amax(-1)",
    "min": "{}.amin(-1)",
    "any": "{}.any(-1)",
    "argmax": "({} * 1).argmax(-1)",
    "argmin": "({} * 1).argmin(-1)",
}
INDEX_FORMS: dict[str, Callable[..., str]] = {
    "Add": lambda *terms: " + ".join(terms),
    "Mul": lambda *factors: " * ".join(factors),
    "FloorDiv": "{} // {}".format,
    "CleanDiv": "{} // {}".format,
    "ModularIndexing": "{} // {} % {}".format,
    "Mod": "{} % {}".format,
    "PythonMod": "{} % {}".format,
    "Identity": "{}".format,
    "Min": lambda *terms: f"whole({', '.join(terms)}).amin(0)",
    "Max": lambda *terms: f"whole({', '.join(terms)}).amax(0)",
}
PRELUDE = [
    # A kernel gets a pointer, and knows nothing of the tensor's own shape.
    "flat = lambda x: x.new_empty(0).set_(x.untyped_storage())[x.storage_offset():]",
    "whole = lambda *xs: torch.stack(torch.broadcast_tensors(*map(torch.as_tensor, xs)))",
]


def computed_as(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def spell(index: Any) -> str:
    index = sympy.sympify(index)
    if index.is_Symbol and index in V.graph.sizevars.inv_precomputed_replacements:
        return spell(V.graph.sizevars.inv_precomputed_replacements[index])
    if index.is_Integer or index.is_Symbol:
        return f"({index})"
    if index.is_Pow and index.exp.is_Integer and index.exp > 0:
        return f"({spell(index.base)} ** {index.exp})"
    if type(index).__name__ not in INDEX_FORMS:
        raise NotImplementedError(index)
    return f"({INDEX_FORMS[type(index).__name__](*map(spell, index.args))})"


class Loop:
    """Inductor's handler of ops. A value is the name of a tensor with an axis for each loop."""

    def __init__(self, node: Any) -> None:
        kept, reduced = node.get_ranges()
        sizes = [spell(size) for size in (*kept, *reduced)]
        self.lines = [f"grid = [{', '.join(sizes)}]"]
        self.kept, self.reduced, self.mask = len(kept), len(reduced), ""
        axes = [
            self.symbol(f"torch.arange({size}).reshape({[-1] + [1] * (len(sizes) - 1 - i)})")
            for i, size in enumerate(sizes)
        ]
        with V.set_ops_handler(self):
            node._body(axes[: self.kept], axes[self.kept :])

    def let(self, text: str) -> str:
        self.lines.append(f"t{len(self.lines)} = {text}")
        return f"t{len(self.lines) - 1}"

    def symbol(self, text: str) -> Any:
        return sympy.Symbol(self.let(text), integer=True)

    def memory(self, name: str) -> str:
        return f"flat({V.graph.scheduler.mutation_real_name.get(name, name)})"

    def __getattr__(self, name: str) -> Callable[..., str]:
        if name not in POINTWISE:
            raise NotImplementedError(name)
        return lambda *xs: self.let(POINTWISE[name].format(*xs, all=", ".join(map(str, xs))))

    def output(self, *values: Any) -> Any:
        return values[0]

    def constant(self, value: Any, dtype: torch.dtype) -> str:
        number = repr(value) if math.isfinite(value) else f"float('{value}')"
        wide = torch.float64 if isinstance(value, float) else torch.int64
        return self.let(f"torch.tensor({number}, dtype={wide}).to({computed_as(dtype)})")

    def index_expr(self, index: Any, dtype: torch.dtype) -> str:
        return self.let(f"torch.as_tensor({spell(index)}).to({computed_as(dtype)})")

    value_expr = index_expr

    def to_dtype(self, value: str, dtype: torch.dtype, *more: Any, **options: Any) -> str:
        return self.let(f"{value}.to({dtype}).to({computed_as(dtype)})")

    def check_bounds(self, *more: Any) -> None:
        """Indexing a tensor checks them."""

    def indirect_indexing(
        self, value: str, size: Any, check: bool = True, wrap_neg: bool = True
    ) -> Any:
        wrapped = f" + ({value} < 0) * {spell(size)}" * wrap_neg
        return self.symbol(f"{value}.long(){wrapped}")

    def masked(self, mask: str, body: Callable[[], str], other: Any) -> str:
        outer, self.mask = self.mask, self.let(f"{self.mask} & {mask}") if self.mask else mask
        value, self.mask = body(), outer
        dtype = torch.float64 if isinstance(other, float) else torch.int64
        return self.let(f"{value}.where({mask}, {self.constant(other, dtype)}.to({value}.dtype))")

    def load(self, name: str, index: Any) -> str:
        place = spell(index) + f" * {self.mask}" * bool(self.mask)
        dtype = computed_as(V.graph.get_dtype(name))
        return self.let(f"{self.memory(name)}.take(torch.as_tensor({place})).to({dtype})")

    def store(self, name: str, index: Any, value: str, mode: str | None = None) -> None:
        if self.mask or mode not in (None, "atomic_add"):
            raise NotImplementedError(mode)
        self.put(name, f"torch.as_tensor({spell(index)}).expand(grid)", value, bool(mode))

    def store_reduction(self, name: str, index: Any, value: str) -> None:
        shape = f"grid[:{self.kept}] + {[1] * self.reduced}"
        self.put(name, f"torch.as_tensor({spell(index)}).expand({shape})", value, False)

    def put(self, name: str, places: str, value: str, adds: bool) -> None:
        at = self.let(places)
        values = f"{value}.to({V.graph.get_dtype(name)}).expand({at}.shape)"
        self.lines.append(f"{self.memory(name)}.put_({at}, {values}, {adds})")

    def reduction(self, dtype: torch.dtype, source: torch.dtype, kind: str, value: Any) -> Any:
        if not isinstance(value, str) or kind not in (*REDUCTIONS, "welford_reduce"):
            raise NotImplementedError(kind)
        shape = f"grid[:{self.kept}] + {[1] * self.reduced} + [math.prod(grid[{self.kept}:])]"
        rows = self.let(f"{value}.expand(grid).reshape({shape})")
        if kind in REDUCTIONS:
            return self.let(f"{REDUCTIONS[kind].format(rows)}.to({computed_as(dtype)})")
        mean = self.let(f"{rows}.mean(-1)")
        squares = self.let(f"({rows} - {mean}[..., None]).square().sum(-1)")
        return mean, squares, self.let(f"torch.full_like({mean}, {rows}.shape[-1])")


def gate_code_generator(is_off: Callable[[str, str], bool]) -> None:
    usual = CppScheduling.codegen_node

    def codegen_node(backend: Any, fused: Any) -> None:
        if V.graph.cpp_wrapper or not is_off(SWITCH, ""):
            return usual(backend, fused)
        try:
            loops = [(node, Loop(node)) for node in fused.get_nodes()]
        except NotImplementedError:
            return usual(backend, fused)
        backend.flush()
        for node, loop in loops:
            node.mark_run()
            for line in PRELUDE + loop.lines:
                V.graph.wrapper_code.writeline(line)

    CppScheduling.codegen_node = codegen_node
