"""Ops that have many formulas, of which one may give NaN where another gives an infinity.

For any other op, IEEE 754 or C says which it is, whatever the order of the terms.
"""

from __future__ import annotations

import re

import torch

from .noise import real
from .undefined import Again

COMPOUND = re.compile(
    "norm($|_)|dist$|dist_|^(var|std)|loss|entropy|linalg|solve|inverse|cholesky|geqrf|ormqr"
    "|attention|rnn|grid_sampler|lerp|addr|gamma|zeta|polynomial"
)


def only_moves(again: Again) -> bool:
    """Whether its result holds no number but those of its operands."""
    generator = torch.Generator().manual_seed(0)

    def new_numbers() -> torch.Tensor:
        given = [torch.zeros(0, dtype=torch.float64, device="cpu")]

        def made_up(x: torch.Tensor) -> torch.Tensor:
            # Many would leave a narrow dtype no new ones.
            few = torch.rand(2, generator=generator, dtype=x.dtype, device="cpu") / 2 + 0.25
            given.append(real(few).double())
            picks = torch.randint(2, x.shape, generator=generator, device="cpu")
            return few[picks].to(x.device, copy=True)

        result = real(again(made_up)).to("cpu", torch.float64).nan_to_num()
        return result[~torch.isin(result.abs(), torch.cat(given))].unique()

    # What both runs have, such as a padding, comes from the op's other arguments.
    return torch.equal(new_numbers(), new_numbers())


def has_many_formulas(name: str, numbers: list[complex], is_complex: bool, again: Again) -> bool:
    """`numbers` are its scalar arguments."""
    if ("norm" in name or "dist" in name) and torch.inf in map(abs, numbers) and not is_complex:
        return False
    if COMPOUND.search(name.strip("_")):
        return True
    return (is_complex or "backward" in name) and not only_moves(again)
