"""Runs one op for a shadow, and gives its results their errors."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from .ambient import generator_states, same_states, set_generator_states
from .crossings import drop_residues, land_on_points
from .formulas import COMPOUND, FACTORS_BY_LAYOUT, FOLDING, PLAIN_SUMS, Specials, is_maximum_norm
from .kernels import Launch
from .ledger import Ledger
from .noise import finite
from .roundings import (
    COPIES,
    PRODUCTS,
    SUMS_OF_TWO,
    Roundings,
    has_f32_constant,
    is_coarse,
    leave_terms_unrounded,
    round_for_each_reader,
)
from .spoiling import Spoiler, picks_zeros
from .tensors import is_dense, is_inexact, tensors_in
from .undefined import Again
from .wide import Noise, wide_dtype

# They take as many values as a mask chooses.
FILLS_MASK = re.compile("index_put|masked_scatter")
# They move the elements of their operand's memory, also those that it leaves out.
READS_MEMORY = ("as_strided_copy", "as_strided_scatter")


def fitted(value: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """Float64 has nothing wider, so it keeps its range and only the digits of float32."""
    if like.dtype not in (torch.float64, torch.complex128) or value.dtype != like.dtype:
        return value.to(like.dtype).to(value.dtype, copy=True)
    if value.is_complex():
        return torch.complex(fitted(value.real, like.real), fitted(value.imag, like.real))
    return (value.resolve_neg().view(torch.int64) & -(1 << 29)).view(torch.float64)


def is_unrounded(value: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    if value.dtype.itemsize >= 8:
        return fitted(value, like) == value
    # From integers, it has been computed in the narrow dtype, whose large numbers are all whole.
    size = value.double().abs()
    return (size.round() == size) & ((size * torch.finfo(like.dtype).eps < 1) | size.isinf())


def lowest_bit(x: torch.Tensor) -> float:
    """The largest power of 2 of which all finite elements are multiples."""
    fractions, exponents = torch.frexp(x[x.isfinite() & (x != 0)].double())
    digits = (fractions.abs() * 2**53).long()
    bits = torch.ldexp((digits & -digits).double() * 2**-53, exponents)
    return float(bits.min()) if bits.numel() else math.inf


def ones_and_twos(like: torch.Tensor) -> torch.Tensor:
    return (Noise(0).like(like) > 0).to(like.dtype) + 1


class Step:
    def __init__(
        self,
        shadow: Ledger,
        op: Any,
        name: str,
        args: Any,
        kwargs: Any,
        operands: list[torch.Tensor],
        written: list[torch.Tensor],
    ) -> None:
        self.shadow, self.op, self.name, self.arguments = shadow, op, name, (args, kwargs)
        self.operands, self.written = operands, written
        self.unwritten: dict[int, torch.Tensor] = {}  # Operands as they were before it wrote.
        shadow.counts[op] += 1
        self.key = op, shadow.counts[op]

    def call(self, values: dict[int, torch.Tensor], widen: bool, dtype: Any = None) -> Any:
        def convert(x: Any) -> Any:
            if isinstance(x, torch.Tensor):
                return values[id(x)]
            return wide_dtype(x) if widen and isinstance(x, torch.dtype) else x

        args, kwargs = tree_map(convert, self.arguments)
        if self.name in FACTORS_BY_LAYOUT and not self.operands[0].is_contiguous():
            args = args[0].mT.contiguous().mT, *args[1:]
        # It is asked to make f32 of half precision, and would refuse anything else.
        if widen and self.name in ("_softmax", "_log_softmax"):
            args = *args[:2], False
        return self.op(*args, **kwargs | ({"dtype": dtype} if dtype else {}))

    def generator(self) -> torch.Generator | None:
        """One of the program's own."""
        return next(
            (x for x in tree_leaves(self.arguments) if isinstance(x, torch.Generator)), None
        )

    def states(self) -> list[torch.Tensor]:
        return [own.get_state()] if (own := self.generator()) else generator_states()

    def set_states(self, states: list[torch.Tensor]) -> None:
        if own := self.generator():
            own.set_state(states[0])
        else:
            set_generator_states(states)

    def launch(self) -> None:
        shadow, (args, kwargs) = self.shadow, self.arguments
        launch = Launch(shadow, self.operands)
        self.op(*args, **kwargs)
        written = launch.follow(functools.partial(self.call, widen=False))
        shadow.drawn.follow(False, self.operands, written, None)
        shadow.coarse |= any(map(is_coarse, filter(is_inexact, self.operands)))

    def sizing_operands(self) -> list[torch.Tensor]:
        """Those whose values decide a shape, which the program must then go on with."""
        if self.name == "nonzero" or "unique" in self.name:
            return self.operands
        sizes = torch.Tag.dynamic_output_shape in self.op.tags or FILLS_MASK.search(self.name)
        return [x for x in self.operands if not is_inexact(x)] if sizes else []

    def run(self, is_op: bool) -> Any:
        shadow, (args, kwargs) = self.shadow, self.arguments
        for x in self.sizing_operands() if is_op else []:
            shadow.steers = True
            # The first runs keep to eager's shapes, and so measure what follows more sharply.
            if shadow.readings.takes_shadow() and (shadow.unlucky or shadow.as_eager):
                if self.name == "nonzero" and shadow.loudness > 1:
                    drop_residues(shadow, x)
                shadow.reveal(x)
        whole = self.operands[:1] if self.name in READS_MEMORY else []
        wide = {id(x): shadow.writable(x) for x in (*self.written, *whole)}
        wide |= {id(x): shadow.wide(x) for x in self.operands if id(x) not in wide}
        # A custom op need not say that it draws.
        seeded = not (is_op and self.name) or torch.Tag.nondeterministic_seeded in self.op.tags
        before = self.states() if seeded else []
        either_zero = picks_zeros(self)
        if shadow.instead is not None or (shadow.unlucky and either_zero):
            self.unwritten = {id(x): x.clone() for x in self.written}
        specials = self.specials() if shadow.instead is not None else None
        returned = self.op(*args, **kwargs)
        if self.name.startswith("_foreach"):
            # Its kernel counts the writes, except under a mode. A view needs that for its gradient.
            torch.autograd.graph.increment_version(self.written)
        drew = seeded and not same_states(before, self.states())
        results = tensors_in(returned)
        if not all(map(is_dense, results)):
            return returned if drew or self.written else shadow.run_unseen(self.op, args, kwargs)
        results += [x for x in self.written if not any(x is y for y in results)]
        shadow.drawn.follow(drew, self.operands, results, returned)
        shadow.draws_by_layout |= drew and not all(x.is_contiguous() for x in self.written)
        shadow.either_zero.follow(either_zero, self.operands, results, returned)
        if not results:
            # Python computes on with a number, and carries its noise along.
            is_number = isinstance(returned, (bool, int, float, complex)) and self.operands
            shadow.steers |= bool(is_number)
            takes_shadow = is_number and is_op and shadow.readings.takes_shadow()
            return self.call(wide, widen=True) if takes_shadow else returned
        if "empty" in self.name and not self.written:
            for result in filter(is_inexact, results):
                shadow.leave_unwritten(result)
            return returned
        narrow = drew or not is_op or self.has_fixed_dtypes()
        self.follow(wide, returned, results, before if drew else None, narrow)
        if shadow.noise and is_op:
            Spoiler(self, shadow, shadow.noise).spoil_results(wide, results)
        if specials and is_op and not drew and self.name not in COPIES:
            for i, result in enumerate(results):
                if is_inexact(result) and torch._debug_has_internal_overlap(result) != 1:
                    self.replace_specials(result, i, specials)
        return returned

    def again(self, place: int, formula: Any = None) -> Again:
        def convert(copies: dict[int, torch.Tensor], x: Any) -> Any:
            if isinstance(x, torch.Tensor):
                return copies[id(x)]
            return 1.0 if isinstance(x, float) and math.isinf(x) else x

        def run(
            change: Callable[[torch.Tensor], torch.Tensor], unsigned: bool = False
        ) -> torch.Tensor:
            given = {id(x): self.unwritten.get(id(x), x) for x in self.operands}
            copies = {key: change(x) if is_inexact(x) else x.clone() for key, x in given.items()}
            args, kwargs = tree_map(functools.partial(convert, copies), self.arguments)
            if any(copies[key].dtype != x.dtype for key, x in given.items()):
                args, kwargs = tree_map_only(torch.dtype, wide_dtype, (args, kwargs))
            kwargs |= {
                key: abs(kwargs[key]) for key in ("alpha", "beta") if unsigned and key in kwargs
            }
            results = tensors_in((formula or self.op)(*args, **kwargs))
            written = [copies[id(x)] for x in self.written]
            return [*results, *(x for x in written if all(x is not y for y in results))][place]

        return run

    def replace_specials(self, result: torch.Tensor, place: int, given: Specials) -> None:
        shadow, view = self.shadow, self.shadow.writable(result)
        assert shadow.instead is not None
        try:
            chosen = given.open_in(result, view, self.again(place), shadow.instead)
        except (RuntimeError, IndexError):
            return
        shadow.has_choices |= given.may_overflow or bool(chosen.any())
        if shadow.partly and shadow.noise:
            chosen &= shadow.noise.like(chosen) > 0
        value = complex(shadow.instead, shadow.instead) if view.is_complex() else shadow.instead
        view.masked_fill_(chosen, value)

    def specials(self) -> Specials:
        """Call it before the op has written to an operand."""
        out = tensors_in(self.arguments[1].get("out"))
        floats = [x for x in self.operands if is_inexact(x) and all(x is not y for y in out)]
        is_transposed = self.name == "convolution" and self.arguments[0][6]
        name = FOLDING if is_transposed and self.operands[0].is_cpu else self.name
        return Specials(name, self.is_pointwise(), floats, self.numbers())

    def numbers(self) -> list[complex]:
        return [x for x in tree_leaves(self.arguments) if isinstance(x, (float, complex))]

    def is_pointwise(self) -> bool:
        is_op = isinstance(self.op, torch._ops.OpOverload)
        return is_op and (torch.Tag.pointwise in self.op.tags or "_foreach" in self.name)

    def has_fixed_dtypes(self) -> bool:
        """Some vendors' kernels do not refuse float64, or leave bytes for their backward pass.
        And the number after 0 or before infinity is far from that of float64."""
        is_fused = "attention" in self.name and not self.operands[0].is_cpu
        return is_fused or bool(re.search("rnn|dnn_batch_norm|nextafter", self.name))

    def follow(
        self,
        wide: dict[int, torch.Tensor],
        returned: Any,
        results: list[torch.Tensor],
        draws: list[torch.Tensor] | None,
        narrow: bool,
    ) -> None:
        shadow, floats = self.shadow, [x for x in results if is_inexact(x)]
        dtype = self.dtype_to_ask_for(floats)
        if shadow.finds_exact and not narrow and self.is_exact(wide, results, dtype):
            shadow.exact.add(self.key)
        roundings = None if self.key in shadow.exact else Roundings(self, shadow, results)
        if roundings:
            shadow.coarse |= roundings.is_coarse()
            roundings.shake_operands(wide)
        if shadow.unlucky:
            round_for_each_reader(self, shadow, wide, results)
        if abs(shadow.loudness) > 1 and not narrow:
            land_on_points(self, shadow, wide, results)
        if "zeta" in self.name or "polygamma" in self.name:
            self.drop_far_fractions(wide)
        try:
            values = None if narrow else self.call(wide, widen=True, dtype=dtype)
        except torch.OutOfMemoryError:
            raise
        # A user's op may refuse float64 in any way.
        except Exception:
            narrow = True
        if narrow:
            values = self.call_narrowly(wide, draws)
        for result, value in zip(tensors_in(returned), tensors_in(values)):
            if not any(result is x for x in self.written):
                shadow.put(result, value)
        if roundings and shadow.noise:
            roundings.shake_results()
        if shadow.unlucky and self.name.rstrip("_") in SUMS_OF_TWO:
            leave_terms_unrounded(self, shadow, results)

    def drop_far_fractions(self, wide: dict[int, torch.Tensor]) -> None:
        """The zeta function counts up from any fraction, and float64 has fractions at -1e15."""
        for x in self.operands:
            if (value := wide[id(x)]).dtype == torch.float64 != x.dtype:
                whole = torch.where(value < -(2**23), value.round(), value)
                wide[id(x)] = value.copy_(whole) if any(x is y for y in self.written) else whole

    def divides_inexactly(self, wide: dict[int, torch.Tensor], result: torch.Tensor) -> bool:
        """A quotient that fits may be made with a reciprocal that does not. So may a mean with its
        sum, unless they differ by a power of 2."""
        args, kwargs = self.arguments
        if self.name.rstrip("_") == "div" and not kwargs.get("rounding_mode"):
            dtype = torch.promote_types(result.dtype, torch.float32)
            a, b = (
                torch.as_tensor(wide.get(id(x), x), dtype=dtype).to(result.device) for x in args[:2]
            )
            return bool((finite((a * b.reciprocal() - a / b).abs()) > 0).any())
        if re.fullmatch(r"avg_pool\dd", self.name):
            return math.prod(args[1]).bit_count() != 1
        count = self.operands[0].numel() // max(result.numel(), 1) if self.name == "mean" else 1
        return count.bit_count() != 1

    def dtype_to_ask_for(self, floats: list[torch.Tensor]) -> torch.dtype | None:
        """A factory has no operand to take its dtype from."""
        arguments = getattr(getattr(self.op, "_schema", None), "arguments", [])
        takes_one = any(x.name == "dtype" and x.kwarg_only for x in arguments)
        # A norm's is that of its operand, and not that of its result.
        takes_one &= not any(x.is_complex() for x in self.operands)
        return wide_dtype(floats[0].dtype) if takes_one and floats else None

    def call_narrowly(self, wide: dict[int, torch.Tensor], draws: list[torch.Tensor] | None) -> Any:
        """In the op's own dtypes and layouts, and so with the same draws."""
        narrow = {}
        for x in self.operands:
            overlaps = torch._debug_has_internal_overlap(x) == 1
            if not is_inexact(x) and not any(x is y for y in self.written) or "rnn" in self.name:
                narrow[id(x)] = x if wide[id(x)].dtype == x.dtype else wide[id(x)].to(x.dtype)
            elif overlaps:
                narrow[id(x)] = wide[id(x)].to(x.dtype)
            else:
                narrow[id(x)] = x.new_empty_strided(x.shape, x.stride()).copy_(wide[id(x)])
        after = self.states() if draws else []
        if draws:
            self.set_states(draws)
        values = self.call(narrow, widen=False)
        if draws:
            self.set_states(after)
        for x in self.written:
            self.shadow.put(x, narrow[id(x)])
        return values

    def is_exact(
        self, wide: dict[int, torch.Tensor], results: list[torch.Tensor], dtype: Any
    ) -> bool:
        """Whether its results fit their dtypes, given operands that fit theirs."""
        if not any(map(is_inexact, results)) or self.name in READS_MEMORY:
            return True
        # Another formula may round on its way to a result that fits.
        is_compound = COMPOUND.search(self.name.strip("_")) or "fft" in self.name
        is_real = not any(x.is_complex() for x in self.operands)
        picks = is_real and is_maximum_norm(self.name, self.numbers())
        if (is_compound and not picks) or self.divides_inexactly(wide, results[0]):
            return False
        if has_f32_constant(self.name, results[0].device):
            return False

        # To spare a second product of large matrices: one is exact only by chance.
        if max((x.numel() for x in self.operands), default=0) > 4096 and (
            self.name in PRODUCTS or "convolution" in self.name or "attention" in self.name
        ):
            return False

        def fits(change: Callable[[torch.Tensor], torch.Tensor], in_f32: bool = False) -> bool:
            operands = {id(x): fitted(wide[id(x)], x) for x in self.operands}
            # A narrower result would drop the very digits that float64 has just been spared.
            if all(x.dtype.to_real() != torch.float64 for x in results):
                operands |= {
                    id(x): x.clone() for x in self.operands if x.dtype.to_real() == torch.float64
                }
            operands = {k: change(x) if x.is_floating_point() else x for k, x in operands.items()}
            try:
                values = tensors_in(self.call(operands, widen=True, dtype=dtype))
            except Exception:
                return False
            pairs = [*zip(values, results), *((operands[id(x)], x) for x in self.written)]
            for value, result in pairs:
                # Of a wide result, `fitted` keeps the digits of f32.
                like = value if in_f32 else result
                if is_inexact(result) and not (is_unrounded(value, like) | value.isnan()).all():
                    return False
            return True

        if self.is_pointwise() or self.name in COPIES:
            return fits(lambda x: x)
        # Terms that cancel may leave a result that fits, after partial sums that do not. And one
        # that fits by chance may come from weights that do not, as a mean of three equal terms does.
        if not (fits(lambda x: x) and fits(torch.abs) and fits(ones_and_twos, in_f32=True)):
            return False
        is_sum = self.name.rstrip("_") in PLAIN_SUMS
        return not is_sum or self.has_exact_partial_sums(wide, results[0])

    def has_exact_partial_sums(self, wide: dict[int, torch.Tensor], result: torch.Tensor) -> bool:
        """In any order. The sum of a few magnitudes often fits by chance."""
        x = self.operands[0]
        if not (x.is_floating_point() and result.is_floating_point()):
            return True
        terms = finite(fitted(wide[id(x)], x)).abs()
        outs = {id(y): wide[id(y)].clone() for y in self.written}
        sums = self.call(outs | {id(x): terms.clone()}, widen=True)
        count = x.numel() // max(result.numel(), 1) if self.name == "mean" else 1
        digits = 53 if x.dtype == result.dtype == torch.float64 else 24
        return not (sums * count > lowest_bit(terms) * 2.0**digits).any()
