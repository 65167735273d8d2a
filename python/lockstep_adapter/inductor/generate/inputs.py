"""The dtypes, sizes, values and layouts of inputs."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass

import torch

from ..open.arguments import laid_out
from .draft import MOST_ELEMENTS, Draft, Name, Unsound

DTYPE_WEIGHTS = {
    torch.float32: 48,
    torch.bfloat16: 9,
    torch.float16: 7,
    torch.float64: 7,
    torch.int64: 8,
    torch.int32: 5,
    torch.int16: 1,
    torch.int8: 2,
    torch.uint8: 3,
    torch.bool: 4,
    torch.complex64: 3,
}
# Either side of a vector, a tile, an unrolled or a split reduction, and a parallel loop.
SIZES = [1, 1, 2, 3, 7, 8, 9, 15, 16, 17, 19, 24, 31, 33, 40, 64, 65]
LARGE_SIZES = [127, 129, 257, 515, 1025, 4099, 16385, 40961, 131075]
VALUE_WEIGHTS = {"plain": 78, "tiny": 5, "huge": 2, "offset": 3, "ties": 6, "special": 6}


@dataclass
class Profile:
    """What the inputs of one case have in common."""

    dtypes: list[torch.dtype]  # That it may use.
    dtype: torch.dtype
    values: str
    mixes: float  # These four are chances.
    strays: float  # From the dense layout.
    resizes: float
    overlaps: float
    is_large: bool

    @staticmethod
    def draw(rng: random.Random, dtypes: list[torch.dtype]) -> Profile:
        dtypes = dtypes or [*DTYPE_WEIGHTS]
        sometimes = lambda share, chance: chance if rng.random() < share else 0
        return Profile(
            dtypes,
            draw_dtype(rng, dtypes),
            rng.choices([*VALUE_WEIGHTS], [*VALUE_WEIGHTS.values()])[0],
            mixes=sometimes(0.45, 0.6),
            strays=sometimes(0.45, 0.6),
            resizes=sometimes(0.6, 0.7),
            overlaps=sometimes(0.1, 0.6),
            is_large=rng.random() < 0.15,
        )

    def size(self, rng: random.Random) -> int:
        return rng.choice(LARGE_SIZES if self.is_large and rng.random() < 0.5 else SIZES)


def draw_dtype(rng: random.Random, dtypes: list[torch.dtype]) -> torch.dtype:
    return rng.choices(dtypes, [DTYPE_WEIGHTS.get(x, 1) for x in dtypes])[0]


def generator_of(rng: random.Random) -> torch.Generator:
    return torch.Generator().manual_seed(rng.getrandbits(32))


def resampled(rng: random.Random, like: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    """Other values from the same range, which may be the op's domain."""
    if math.prod(shape) > MOST_ELEMENTS:
        raise Unsound
    flat, generator = like.detach().flatten(), generator_of(rng)
    if not like.is_floating_point() and len(flat):
        return flat[torch.randint(len(flat), shape, generator=generator)]
    flat = flat[flat.isfinite()].double()
    low, high = (float(flat.min()), float(flat.max())) if len(flat) > 3 else (-3.0, 3.0)
    share = torch.rand(shape, generator=generator, dtype=torch.float64)
    return (low + share * (high - low)).to(like.dtype)


def converted(rng: random.Random, values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    if values.dtype == dtype or values.is_complex():
        return values
    if dtype.is_complex:
        return torch.complex(values.float(), resampled(rng, values, values.shape).float())
    if dtype == torch.bool:
        return values > values.float().median() if values.numel() else values.bool()
    if not dtype.is_floating_point:
        values = values.double().nan_to_num(0, 0, 0).round().clamp(-100, 100)
    return (values if dtype.is_signed else values.abs()).to(dtype)


def varied(rng: random.Random, values: torch.Tensor, kind: str) -> torch.Tensor:
    if not values.is_floating_point() or kind == "plain":
        return values
    limits = torch.finfo(values.dtype)
    if kind == "tiny":
        return values * limits.tiny ** rng.uniform(0.5, 0.8)
    if kind == "huge":
        return values * (limits.max / 16) ** rng.uniform(0.4, 0.8)
    if kind == "offset":
        return values + limits.eps**-0.5
    if kind == "ties":
        return (values * 2 / values.abs().max().clamp(min=1)).round() if values.numel() else values
    specials = torch.tensor([math.nan, math.inf, -math.inf, -0.0, 0.0, 1, -1], dtype=values.dtype)
    places = torch.randint(4 * len(specials), values.shape, generator=generator_of(rng))
    return torch.where(places < len(specials), specials[places % len(specials)], values)


def strayed(rng: random.Random, values: torch.Tensor) -> torch.Tensor:
    """Channels last, transposed, sliced or expanded."""
    axes, kind = [*range(values.dim())], rng.randrange(6)
    if not axes or not values.numel():
        return values
    if kind == 0:
        return values.narrow(rng.choice(axes), 0, 1).clone().expand(values.shape)
    if kind in (1, 2) and len(axes) > 2:
        axes = [0, *axes[2:], 1]
    elif kind != 3:
        rng.shuffle(axes)
    strides, step = [0] * len(axes), rng.choice([1, 2]) if kind == 3 else 1
    for axis in reversed(axes):
        strides[axis] = step
        step *= values.shape[axis] + (kind == 3) * rng.randrange(3)
    if step > 4 * MOST_ELEMENTS:
        raise Unsound
    return laid_out(values, strides)  # type: ignore[no-any-return]


def add_tensor(draft: Draft, profile: Profile, values: torch.Tensor) -> Name:
    rng = draft.rng
    if draft.chance(profile.overlaps) and values.numel():
        for other in filter(torch.is_tensor, draft.calls[0].values()):
            room = other.untyped_storage().nbytes() // other.element_size() - values.numel()
            if other.dtype == values.dtype and room >= 0 and values.is_floating_point():
                start = rng.choice([0, rng.randint(0, room)])
                view = other.detach().as_strided((values.numel(),), (1,), start)
                return draft.add_input(view.view(values.shape))
    values = values.clone(memory_format=torch.contiguous_format)
    return draft.add_input(strayed(rng, values) if draft.chance(profile.strays) else values)
