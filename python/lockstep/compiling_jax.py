"""What `check` calls when it is given a JAX function."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

HOME = os.path.dirname(jax.__file__) + os.sep


def calls_jitted(jaxpr: Any) -> bool:
    """Many of JAX's own functions are jitted too, and do not count."""
    inner = [x.params["jaxpr"].jaxpr for x in jaxpr.eqns if x.primitive.name in ("jit", "pjit")]
    return any(HOME not in x.debug_info.func_src_info for x in inner)


@contextmanager
def compiled(function: Any, args: Any, kwargs: Any) -> Iterator[tuple[Callable[[], Any], str]]:
    """Gives the call, and what to add if it turns out to compile nothing.

    A function that calls jitted ones is left as it is, so that they keep their donations and
    options. Of any other, the arrays become inputs, and the other arguments constants.
    """
    leaves, tree = jax.tree.flatten((args, kwargs))
    arrays = {i: x for i, x in enumerate(leaves) if isinstance(x, (jax.Array, np.ndarray))}

    def of_arrays(*given: Any) -> Any:
        own = dict(zip(arrays, given))
        args, kwargs = jax.tree.unflatten(tree, [own.get(i, x) for i, x in enumerate(leaves)])
        return function(*args, **kwargs)

    jitted = jax.jit(functools.wraps(function, updated=())(of_arrays))
    call, doubt = functools.partial(function, *args, **kwargs), ""
    is_own = HOME not in getattr(getattr(function, "_jit_info", None), "fun_sourceinfo", HOME)
    try:
        if not is_own and not calls_jitted(jitted.trace(*arrays.values()).jaxpr):
            call = functools.partial(jitted, *arrays.values())
    except Exception as error:
        doubt = f". It was run as it is, since jax.jit raises {type(error).__name__} for it"
    yield call, doubt
