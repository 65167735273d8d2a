"""The adapter's side of Lockstep's protocol. Subclass `Adapter` and pass it to `serve`."""

from .messages import Case, Invalid, Json, NoEffect, Settings, Tensor, Unavailable, Unsupported
from .server import Adapter, serve

__all__ = [
    "Adapter",
    "Case",
    "Invalid",
    "Json",
    "NoEffect",
    "Settings",
    "Tensor",
    "Unavailable",
    "Unsupported",
    "serve",
]
