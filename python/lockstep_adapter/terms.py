"""The arguments of an open graph's steps, as the protocol carries them."""

from __future__ import annotations

from .messages import Json


def term(kind: str, text: str, items: list[Json] | None = None) -> Json:
    return {"kind": kind, "text": text, "items": items or [], "key": ""}
