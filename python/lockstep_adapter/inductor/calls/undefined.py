"""The elements of an op's result that torch's documentation leaves open."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from typing import Any

import torch

from .tensors import name_of, named_arguments

aten = torch.ops.aten
# Gives the result that the op has once each of its tensors of floats has been through a function,
# and with 1 for an infinite scalar. With `unsigned=True`, its factors alpha and beta lose their signs.
Again = Callable[..., torch.Tensor]
# They go by way of a mean, which rounds even where the result does not.
CENTRING = re.compile(r"^(var|std)|(layer|batch|group)_norm")
# They divide by what elimination leaves, or pivot on it.
FACTORING = re.compile(
    "^(linalg_(lu|lu_factor_ex|ldl_factor_ex|qr|inv_ex)|_linalg_solve_ex|geqrf)$"
)
# Which argument it is.
POWERS_OF_NORMS = dict.fromkeys(("linalg_vector_norm", "norm", "_pdist_forward"), 1)
POWERS_OF_NORMS |= dict.fromkeys(("dist", "_cdist_forward"), 2)
BESSEL = re.compile("bessel|airy|(^|_)i[01]e?$")
REFLECTION = 2  # As a grid sampler's padding.


def written_twice(name: str, op: Any, args: Any, result: torch.Tensor) -> torch.Tensor | None:
    """Which of several different values stays in one place is not said."""

    def lost(values: torch.Tensor, kept: torch.Tensor) -> torch.Tensor:
        differs = kept != values.to(kept)
        if kept.is_floating_point():
            differs |= kept.signbit() != values.to(kept).signbit()
            differs &= ~(kept.isnan() & values.isnan())
        return differs.int()

    def where(add: Callable[..., torch.Tensor], marks: torch.Tensor) -> torch.Tensor:
        counts = lambda x: add(torch.zeros_like(result, dtype=torch.int32), x)
        return (counts(marks) > 0) & (counts(torch.ones_like(marks)) > 1)

    if name in ("index_put", "_unsafe_index_put") and not any(args[3:4]) and args[2].numel() > 1:
        marks = lost(args[2], aten.index(result, args[1]))
        return where(lambda x, y: aten.index_put(x, args[1], y, True), marks)
    if name == "put" and not any(args[3:4]):
        marks = lost(args[2].reshape(args[1].shape), result.take(args[1]))
        return where(lambda x, y: x.put(args[1], y, True), marks)
    if name == "scatter" and op._overloadname in ("src", "src_out"):
        kept = result.gather(args[1], args[2])
        values = torch.atleast_1d(args[3])[tuple(map(slice, kept.shape))]
        marks = lost(values, torch.atleast_1d(kept))
        return where(lambda x, y: x.scatter_add(args[1], args[2], y), marks)
    if plane := re.fullmatch(r"max_unpool(\d)d", name):
        values, places, flat = (x.flatten(-int(plane[1])) for x in (*args[:2], result))
        add = lambda x, y: x.reshape(flat.shape).scatter_add(-1, places, y).view(x.shape)
        return where(add, lost(values, flat.gather(-1, places)))
    if name == "as_strided_scatter":
        # Its places are those of the memory, which it copies whole.
        memory = torch.arange(result.untyped_storage().nbytes() // result.itemsize)
        own = memory.to(result.device).as_strided(
            result.shape, result.stride(), result.storage_offset()
        )
        places, counts = own.as_strided(*args[2:]), own.new_zeros(len(memory), dtype=torch.int32)
        marks = lost(args[1], result.as_strided(*args[2:]))
        return where(lambda _, y: counts.put(places, y, True)[own], marks)
    if name == "index_copy":
        kept = result.index_select(args[1], args[2])
        return where(lambda x, y: x.index_add(args[1], args[2], y), lost(args[3], kept))
    return None


def has_stray_index(op: Any, args: Any) -> bool:
    """An op that calls itself unsafe leaves it to its caller to keep indices in range."""
    lists = [x for x in args if isinstance(x, list)] if name_of(op).startswith("_unsafe") else []
    pairs = zip(lists[0], args[0].shape) if lists and torch.is_tensor(args[0]) else []
    return any(torch.is_tensor(x) and bool(((x < -n) | (x >= n)).any()) for x, n in pairs)


def ends_outside(segments: dict[str, Any]) -> torch.Tensor:
    """Eager checks no offsets, and no lengths if it is told that they are safe."""
    lengths, size = segments.get("lengths"), segments["data"].shape[segments.get("axis", 0)]
    ends: torch.Tensor = segments["offsets"] if lengths is None else lengths.cumsum(-1)
    return ((ends < 0) | (ends > size)).any()


def singular_among(matrices: torch.Tensor) -> torch.Tensor:
    """As far as their dtype can tell, whatever the scales of their rows and columns."""
    finite, matrices = matrices.isfinite().all(-1).all(-1), matrices.nan_to_num(0, 0, 0)
    for axis in (-1, -2):
        largest = matrices.abs().amax(axis, keepdim=True)
        matrices = matrices / torch.where(largest > 0, largest, 1)
    singular: torch.Tensor = torch.linalg.matrix_rank(matrices) < min(matrices.shape[-2:])
    return singular & finite


def spoilt_by_padding(data: torch.Tensor, weights: torch.Tensor, again: Again) -> torch.Tensor:
    """Where a weight that is not finite meets the padding, and nothing else is NaN."""

    def meeting_data(chosen: torch.Tensor) -> torch.Tensor:
        marks = {id(data): torch.ones_like(data), id(weights): chosen}
        return again(lambda x: marks.get(id(x), torch.zeros_like(x)).double())

    spoilt = ~weights.isfinite()
    counts = spoilt.flatten(1).sum(1).view(-1, *[1] * (data.dim() - 2))
    anyway = again(lambda x: (x.nan_to_num(1, 1, -1) if x is weights else x).double()).isnan()
    return (meeting_data(spoilt) < counts) & (meeting_data(weights.isnan()) == 0) & ~anyway


def spoilt_by_neighbours(op: Any, args: Any, result: torch.Tensor) -> torch.Tensor:
    """Where an interpolation may read what is not finite."""
    spoilt = ~args[0].isfinite()
    # Along an axis that keeps its size, eager only copies.
    for axis in (i for i in range(2, spoilt.dim()) if spoilt.shape[i] == result.shape[i]):
        places, own = torch.arange(size := spoilt.shape[axis], device=spoilt.device), spoilt
        for step in (-1, 1, 2) if "cubic" in name_of(op) else (1,):
            spoilt = spoilt | own.index_select(axis, (places + step).clamp(0, size - 1))
    return op(torch.where(spoilt, math.nan, 0).to(args[0].dtype), *args[1:]).isnan()


def is_real(thing: Any) -> bool:
    return torch.is_tensor(thing) and thing.is_floating_point()


def out_of_range(source: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    limits, whole = torch.iinfo(dtype), source.double().trunc()
    return ~((whole >= float(limits.min)) & (whole < float(limits.max + 1)))


def leaves_its_range(power: Any, result: torch.Tensor) -> torch.Tensor | None:
    """Where the sum of powers, of which a norm is a root, is no normal number."""
    if not isinstance(power, (int, float)) or abs(power) in (0, 1, math.inf):
        return None
    limits = torch.finfo(torch.promote_types(result.dtype, torch.float32))
    digits = result.double().log() * power
    return digits.isfinite() & ((digits > math.log(limits.max)) | (digits < math.log(limits.tiny)))


def depends_on_order(factors: list[Any], divides: bool, result: torch.Tensor) -> torch.Tensor:
    """Where a product of two of three finite factors leaves the range, and that of all need not."""
    limits = torch.finfo(torch.promote_types(result.dtype, torch.float32))
    log = lambda x: torch.as_tensor(x, dtype=torch.float64, device=result.device).log()
    a, b, c = torch.broadcast_tensors(*(log(abs(x)) for x in factors))
    c, most, least = -c if divides else c, math.log(limits.max), math.log(limits.tiny)
    pairs, whole = torch.stack([a + b, a + c, b + c]), a + b + c
    overflows = (pairs > most).any(0) & (whole < most)
    underflows = (pairs < least).any(0) & (whole > log(result.abs() * limits.eps).clamp(min=least))
    return ((overflows | underflows) & (torch.stack([a, b, c]) < math.inf).all(0)).expand_as(result)


def divides_zero_by_zero(op: Any, args: Any, result: torch.Tensor) -> torch.Tensor | None:
    """A batch norm's channels of equal elements, with no epsilon. Eager takes that for 0."""
    given = named_arguments(op, args, {})
    if "batch" not in name_of(op) or given.get("eps") != 0 or not result.numel():
        return None
    if not given.get("training", "_no_" not in name_of(op)):
        return None
    least, most = args[0].movedim(1, 0).flatten(1).aminmax(dim=1)
    return (least == most).view(-1, *[1] * max(result.dim() - 2, 0)).expand(result.shape)


def undefined_in(
    op: Any, args: Any, kwargs: Any, result: torch.Tensor, again: Again
) -> torch.Tensor | None:
    """For a foreach op, the arguments are those of this result."""
    name = name_of(op).removeprefix("_foreach_")
    name = name.strip("_") if name.endswith("_") else name
    is_integer = not (
        result.is_floating_point() or result.is_complex() or result.dtype == torch.bool
    )
    if name in ("_to_copy", "copy", "convert_element_type") and is_integer:
        source = args[name == "copy"]
        return out_of_range(source, result.dtype).expand(result.shape) if is_real(source) else None
    # With a dtype, a reduction or a scan begins with that cast.
    if kwargs.get("dtype") and is_integer and re.search("sum|prod", name) and is_real(args[0]):
        bad = out_of_range(args[0], result.dtype)
        if "prod" in name:
            return again(lambda x: (~bad).to(x.dtype)) == 0
        return again(lambda x: bad.to(x.dtype)) != 0
    if "polynomial" in name and is_real(args[1]):
        return out_of_range(args[1], torch.int64).expand(result.shape)
    # Some formulas give the limit, and others divide two infinities.
    if BESSEL.search(name) and args[0].shape == result.shape:
        return args[0].isinf() & result.isnan()
    # By its formula an infinity makes zeros of the rest of its row, and a GPU's kernel makes NaN.
    if "rms_norm" in name and "backward" not in name and args[0].isinf().any():
        tame = again(lambda x: x.nan_to_num(math.nan, 1, 1))
        return result.isnan() & args[0].isfinite() & ~tame.isnan()
    # Eager multiplies a term, or a spectrum on its way to `out`, by a complex 1. That takes a NaN
    # from one part to the other.
    is_scaled = name in ("add", "sub", "rsub") or (name.startswith("_fft") and "out" in kwargs)
    # And a compiler leaves out a factor of 1 that the program has.
    is_scaled |= name in ("mul", "div") and not torch.is_tensor(args[1]) and args[1] == 1
    if is_scaled and result.is_complex():
        return ~result.real.isfinite() & ~result.imag.isfinite()
    # C gives it no exponent.
    if name == "frexp" and is_integer:
        return ~args[0].isfinite()
    if name.endswith(("left_shift", "right_shift", "lshift", "rshift")) and is_integer:
        count = torch.as_tensor(args[1], device=result.device)
        return ((count < 0) | (count >= 8 * result.element_size())).expand(result.shape)
    # Which sign a computed NaN has is not said.
    if name in ("copysign", "signbit") and torch.is_tensor(signed := args[name == "copysign"]):
        return signed.isnan().expand(result.shape)
    # On a CPU it raises.
    if name in ("remainder", "fmod", "div", "floor_divide") and is_integer and not result.is_cpu:
        return (torch.as_tensor(args[1], device=result.device) == 0).expand(result.shape)
    is_interpolation = re.fullmatch(r"_?upsample_\w*(linear|cubic)\dd(_aa)?", name)
    # Eager rounds weights and partial results to fixed point, in a way that it does not state.
    if is_interpolation and is_integer:
        return torch.ones_like(result).bool()
    # Whether a neighbour with the weight 0 is multiplied at all is not said.
    if is_interpolation:
        return None if args[0].isfinite().all() else spoilt_by_neighbours(op, args, result)
    # Nor is it said whether padding is multiplied.
    if name == "convolution" and not args[6] and not args[1].isfinite().all():
        return result.isnan() & spoilt_by_padding(args[0], args[1], again)
    # The gradient of a transposed one is such a convolution.
    is_gradient = name == "convolution_backward" and args[7] and args[10][0]
    if is_gradient and not args[2].isfinite().all():
        return (result.isnan() & spoilt_by_padding(args[0], args[2], again)) | args[1].isnan()
    if FACTORING.search(name):
        singular = singular_among(args[0])
        return singular[(..., *[None] * (result.dim() - singular.dim()))].expand(result.shape)
    # So far out, the next place that the dtype has is a whole reflection away.
    if re.fullmatch(r"grid_sampler_\dd", name) and args[3] == REFLECTION:
        far = args[1].abs() * min(torch.finfo(args[1].dtype).eps, 2.0**-23) >= 1
        return far.any(-1).unsqueeze(1).expand(result.shape)
    # torch's notes on numerical accuracy allow for that.
    if name in POWERS_OF_NORMS and result.is_floating_point():
        return leaves_its_range([*args[POWERS_OF_NORMS[name] :], 2][0], result)
    # Its kernels for a CPU and for a GPU begin with different pairs.
    if name in ("addcmul", "addcdiv") and not is_integer and result.dtype != torch.bool:
        value = [*args[3:], kwargs.get("value", 1)][0]
        # Leaving out a factor of 1 is no other order.
        if abs(value) != 1 and not any(torch._C._is_alias_of(x, result) for x in args[1:3]):
            is_open = depends_on_order([value, *args[1:3]], name == "addcdiv", result)
            return is_open & ~args[0].isnan()
    # BLAS may skip a product whose factor is 0. Only for the other term does torch promise it.
    if kwargs.get("alpha") == 0 and re.fullmatch("b?add(b?mm|mv|r)", name):
        product: torch.Tensor = getattr(aten, name)(*args, beta=0)
        return ~product.isfinite()
    # A bag cannot end before it begins, but eager does not check that.
    if name in ("_embedding_bag", "_embedding_bag_forward_only"):
        return (args[2].diff() < 0).any().expand(result.shape)
    if name == "segment_reduce":
        return ends_outside(named_arguments(op, args, kwargs)).expand(result.shape)
    # Its caller must pass the dtype of the result.
    if name.endswith("softmax_backward_data") and args[3] != result.dtype:
        return torch.ones_like(result).bool()
    # By torch's notes on autograd, the gradient at a NaN is arbitrary.
    if re.search("max_pool.*_backward", name):
        plane = range(-int(name.partition("pool")[2][0]), 0)
        return args[1].isnan().any(tuple(plane), keepdim=True).expand(result.shape)
    if name.endswith("_backward") and result.is_floating_point():
        saved = [x for x in args[1:] if torch.is_tensor(x) and x.shape == result.shape]
        return functools.reduce(torch.logical_or, map(torch.isnan, saved)) if saved else None
    # The masked forms are there to be given stray indices where the mask is false.
    if has_stray_index(op, args):
        is_masked_read = name == "_unsafe_masked_index"
        return args[1].expand(result.shape) if is_masked_read else torch.ones_like(result).bool()
    return written_twice(name, op, args, result)
