"""Ops that have many formulas, of which one may give NaN where another gives an infinity."""

from __future__ import annotations

import re

import torch

from .noise import real
from .undefined import Again

# Whatever the order of their terms, IEEE 754 says what they give.
PLAIN = re.compile(
    r"^_?(nan|cum|logcum|log)?(sum|mean|prod)|softmax$|mm_?$|mv_?$|dot$|^convolution$"
    r"|pool\dd|^trace$|(index|scatter)_(add|reduce)|^_?(unsafe_)?index_put|^put"
)
# They are pointwise, and yet have several terms.
COMPOUND = re.compile("backward|polynomial|gamma|zeta|lerp")


def only_moves(again: Again) -> bool:
    """Whether no new number comes of numbers that have nothing in common."""
    generator = torch.Generator().manual_seed(0)

    def new_numbers() -> torch.Tensor:
        given = [torch.zeros(0, dtype=torch.float64, device="cpu")]

        def made_up(x: torch.Tensor) -> torch.Tensor:
            values = torch.rand(x.shape, generator=generator, dtype=x.dtype, device="cpu") / 4 + 0.5
            given.append(real(values).to(torch.float64, copy=True))
            return values.to(x.device)

        result = real(again(made_up)).to("cpu", torch.float64).nan_to_num()
        return result[~torch.isin(result.abs(), torch.cat(given))].unique()

    # What both runs have, such as a padding, comes from the op's other arguments.
    return torch.equal(new_numbers(), new_numbers())


def has_many_formulas(name: str, is_pointwise: bool, is_complex: bool, again: Again) -> bool:
    if not is_complex and (not COMPOUND.search(name) if is_pointwise else PLAIN.search(name)):
        return False
    return not only_moves(again)
