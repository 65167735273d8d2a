"""The answer to `hello`, from the adapter and from a program."""

from __future__ import annotations

import jax
import jaxlib

from lockstep_adapter import Json

from .compiler import Placement
from .passes import SUBSYSTEMS
from .settings import LADDER, describe_oracles, describe_settings


def describe(placement: Placement) -> Json:
    return {
        "name": "xla",
        "version": f"jax {jax.__version__}, jaxlib {jaxlib.__version__}, {placement.devices[0].device_kind}",
        "settings": describe_settings(placement.backend),
        "oracles": describe_oracles(),
        "ladder": LADDER,
        "subsystems": SUBSYSTEMS,
        "slow": True,
        "open_graphs": True,
        "judges_any_graph": True,
        "simplifies": True,
        "reads": [".mlir"],
    }
