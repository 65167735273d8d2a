"""Spares a batch the search for a simpler form of an index such as 6*i + j - 2, which has none.

That search is a tenth of Inductor's time. A case that runs alone still makes it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import sympy


def is_linear(index: Any) -> bool:
    if not isinstance(index, sympy.Expr):
        return False
    terms = (term.as_coeff_Mul() for term in sympy.Add.make_args(index))
    return all(factor.is_Integer and (rest.is_Symbol or rest == 1) for factor, rest in terms)


@contextmanager
def linear_indices_kept() -> Iterator[None]:
    usual = sympy.simplify

    def simplify(index: Any, *more: Any, **options: Any) -> Any:
        return index if is_linear(index) else usual(index, *more, **options)

    with mock.patch.object(sympy, "simplify", simplify):
        yield
