"""Adds a step from the catalogue, with earlier values in the place of the sample's own."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from ..calls.noise import equal
from .catalogue import Entry, Sample, forms_of
from .draft import Draft, Name
from .inputs import Profile, add_tensor, converted, draw_dtype, resampled, varied
from .literals import NUMBERS, add_option, change_literal, drop_option

# Most ops of a real model are of these, and they are what a rarer one gets fused with.
COMMON = {
    *"add sub mul div neg relu tanh sigmoid exp where clamp to clone cat matmul addmm".split(),
    *"sum mean amax argmax var softmax cumsum full nn.functional.dropout".split(),
    *"nn.functional.layer_norm permute transpose flip roll __getitem__ narrow".split(),
    *"reshape unsqueeze expand".split(),
}
TRIES_WITH_LINK, MOST_IN_NEST = 5, 40_000


def richness(things: Any) -> float:
    """An index can go wrong only along an axis with several elements."""
    tensors = [x for x in tree_leaves(things) if torch.is_tensor(x)]
    axes = [sum(size > 1 for size in x.shape) * bool(x.numel()) for x in tensors]
    return max(axes, default=1) + 0.3


class Grower:
    def __init__(self, draft: Draft, profile: Profile, entries: list[Entry]) -> None:
        self.draft, self.rng, self.profile, self.entries = draft, draft.rng, profile, entries
        self.common = [entry for entry in entries if entry.name in COMMON] or entries
        self.of_common = 0.3

    def entry(self) -> Entry:
        if self.draft.chance(self.of_common):
            return self.rng.choice(self.common)
        entry = self.rng.choice(self.entries)
        return self.rng.choice(self.entries) if entry.is_simple else entry

    def recent(self) -> Name | None:
        weights = {name: richness(x) for name, x in self.draft.tensors().items() if x.numel()}
        if not weights:
            return None
        return [*weights][max(self.rng.choices(range(len(weights)), [*weights.values()], k=3))]

    def dtype_for(self, entry: Entry, wanted: torch.dtype) -> torch.dtype:
        taken = [dtype for dtype in self.profile.dtypes if dtype in entry.dtypes]
        if wanted in entry.dtypes and not self.draft.chance(self.profile.mixes):
            return wanted
        others = [dtype for dtype in taken if dtype != wanted]
        return draw_dtype(self.rng, others or taken or self.profile.dtypes)

    def sizes_for(self, leaves: list[Any]) -> dict[int, int]:
        sizes = sorted({n for x in leaves if torch.is_tensor(x) for n in x.shape} - {0, 1})
        if not self.draft.chance(self.profile.resizes):
            return {}
        return {n: self.profile.size(self.rng) for n in sizes if self.draft.chance(0.6)}

    def in_another_precision(self, entry: Entry, name: Name) -> Name:
        """As in a program of mixed precision, where the other operands stay as they are."""
        taken = entry.dtypes - {self.draft.values[name].dtype}
        others = [x for x in self.profile.dtypes if x in taken and x.is_floating_point]
        return self.draft.add_step("Tensor::to", [name, draw_dtype(self.rng, others)], {})[0]

    def arguments(self, entry: Entry, sample: Sample, links: list[Name]) -> Any:
        """The links take the place of one tensor, and of others of its shape."""
        draft, rng = self.draft, self.rng
        leaves, tree = tree_flatten((sample.args, sample.kwargs))
        data = [i for i, x in enumerate(leaves) if torch.is_tensor(x) and x.dtype == entry.dtype]
        sizes, dtype, shapes, linked = self.sizes_for(leaves), self.profile.dtype, {}, {}
        if links and data:
            chosen = data[0] if draft.chance(0.7) else rng.choice(data)
            like, dtype = leaves[chosen].shape, draft.values[links[0]].dtype
            shapes = {like: draft.values[links[0]].shape}
            sizes = dict(zip(like, shapes[like])) if len(like) == len(shapes[like]) else {}
            alike = [i for i in data if i != chosen and leaves[i].shape == like]
            linked = dict(zip([chosen, *alike], links))
            if dtype.is_floating_point and draft.chance(self.profile.mixes / len(links) / 2):
                linked[chosen] = self.in_another_precision(entry, links[0])
        in_literals = draft.chance(0.5)
        for i, leaf in enumerate(leaves):
            if i in linked:
                leaves[i] = linked[i]
            elif i in data[1:] and draft.chance(0.2):
                leaves[i] = rng.choice(NUMBERS)
            elif torch.is_tensor(leaf):
                shape = shapes.get(leaf.shape, tuple(sizes.get(n, n) for n in leaf.shape))
                if i in data and leaf.shape in shapes and draft.chance(0.3):
                    shape = tuple(1 if draft.chance(0.4) else n for n in shape)
                leaf = leaf if shape == leaf.shape else resampled(rng, leaf, shape)
                if i in data:
                    is_alone = len(data) == 1 and dtype in entry.dtypes
                    leaf = converted(rng, leaf, dtype if is_alone else self.dtype_for(entry, dtype))
                    leaf = varied(rng, leaf, self.profile.values)
                leaves[i] = add_tensor(draft, self.profile, leaf)
                if i in data and leaf.is_floating_point() and draft.chance(0.3 / len(data)):
                    # So that an op that takes nothing else still has something to be fused with.
                    (leaves[i],) = draft.add_step("operator::mul", [leaves[i], 0.75], {})
            elif type(leaf) is int and leaf > 1 and in_literals:
                leaves[i] = sizes.get(leaf, leaf)
            elif leaf is entry.dtype:
                leaves[i] = self.dtype_for(entry, dtype)
        return tree_unflatten(leaves, tree)

    def place(self, entry: Entry, sample: Sample, links: list[Name], form: str) -> list[Name]:
        draft = self.draft
        op, (args, kwargs) = (
            forms_of(sample.op).get(form, sample.op),
            self.arguments(entry, sample, links),
        )
        if op.startswith("Tensor::") and not (args and isinstance(args[0], Name)):
            op = sample.op
        results = draft.add_step(op, args, kwargs)
        for change in (drop_option, change_literal, add_option):
            if draft.chance(0.25):
                change(self.rng, draft.steps[-1], self.profile.dtypes)
        if form == "out" and len(results) == 1:
            like = draft.run(draft.calls[0])[results[0]]
            fitting = [
                k
                for k, x in draft.tensors().items()
                if (x.shape, x.dtype) == (like.shape, like.dtype)
            ]
            if not fitting or draft.chance(0.6):
                fitting = [add_tensor(draft, self.profile, resampled(self.rng, like, like.shape))]
            out = draft.step_of("", [], {"out": self.rng.choice(fitting)})
            draft.steps[-1]["arguments"] += out["arguments"]
        return results

    def is_dull(self, results: list[Name]) -> bool:
        """A result that is all NaN would hide what follows."""
        values = self.draft.run(self.draft.calls[0])
        tensors = [values[name] for name in results if torch.is_tensor(values[name])]
        return any(x.numel() and not x.isfinite().any() for x in tensors) and self.draft.chance(0.9)

    def try_entry(self, entry: Entry, links: list[Name], form: str) -> bool:
        if not entry.samples:
            return False
        (sample,) = self.rng.choices(entry.samples, [richness(x.args) for x in entry.samples])
        return self.draft.attempt(lambda: not self.is_dull(self.place(entry, sample, links, form)))

    def relatives_of(self, name: Name) -> list[Name]:
        """Itself, and other values of its shape: best those that were computed from it."""
        values = self.draft.tensors()
        alike = [k for k, x in values.items() if x.shape == values[name].shape]
        later = alike[alike.index(name) + 1 :]
        others = [self.rng.choice(later or alike) for _ in range(2) if self.draft.chance(0.6)]
        return [name, *others]

    def grow(self, entry: Entry | None = None) -> None:
        entry, draft = entry or self.entry(), self.draft
        form = self.rng.choices(["plain", "method", "in place", "out"], [60, 10, 22, 8])[0]
        link = self.recent() if draft.chance(0.9) else None
        if link and form in ("in place", "out") and draft.chance(0.5):
            # A write is hard where the old value is still to be read.
            link = self.rng.choice([*draft.tensors()])
            for _ in range(TRIES_WITH_LINK):
                if self.try_entry(self.rng.choice(self.common), [link], "plain"):
                    break
        for tries in range(TRIES_WITH_LINK + 4):
            links = (
                self.relatives_of(link) if link in draft.values and tries < TRIES_WITH_LINK else []
            )  # type: ignore[arg-type]
            if self.try_entry(entry, links, form if tries < TRIES_WITH_LINK + 2 else "plain"):
                return

    def begin_loop_nest(self) -> None:
        """Common ops over a few awkward axes in any order, to be fused, reordered and tiled."""
        draft, rng, profile = self.draft, self.rng, self.profile
        self.of_common, profile.strays = 0.95, 0.7

        def begin() -> bool:
            shape = tuple(profile.size(rng) for _ in range(rng.choice([2, 3, 3, 4])))
            if math.prod(shape) > MOST_IN_NEST:
                return False
            operands = []
            for _ in range(2):
                values = converted(rng, resampled(rng, torch.empty(0), shape), profile.dtype)
                operands.append(add_tensor(draft, profile, varied(rng, values, profile.values)))
            draft.add_step(rng.choice(["operator::add", "operator::mul"]), operands, {})
            return True

        any(draft.attempt(begin) for _ in range(10))

    def write_what_is_read(self) -> None:
        """Updates a tensor in place from its own elements at other places, as in `x += x.flip(0)`."""
        draft, rng = self.draft, self.rng
        names: list[Name] = []

        def read() -> bool:
            entry = rng.choice(self.common)
            (result,) = self.place(entry, rng.choice(entry.samples), [], "plain")
            call, target = draft.calls[0], Name(draft.graph()["inputs"][0])
            names[:] = target, result
            changed = call[target].clone(memory_format=torch.contiguous_format)
            changed.view(-1)[0] = not changed.view(-1)[0]
            before, after = (draft.run(x)[result] for x in (call, call | {target: changed}))
            is_alike = before.shape == changed.shape
            return is_alike and not equal(before, after).flatten()[1:].all()

        if not any(draft.attempt(read) for _ in range(40)):
            return
        writers = [entry for entry in self.entries if entry.info.inplace_variant]
        for entry in rng.sample(writers, 40):
            if samples := [x for x in entry.samples if entry.has_two_alike(x)]:
                write = functools.partial(self.place, entry, rng.choice(samples), names, "in place")
                if draft.attempt(write):
                    return

    def end_in_error(self) -> None:
        """With a call that eager refuses: one from the catalogue, or a valid one that is changed."""
        draft = self.draft
        for _ in range(20):
            entry = self.rng.choice(self.entries)
            if entry.refused and draft.chance(0.7):
                sample = self.rng.choice(entry.refused)
                leaves, tree = tree_flatten((sample.args, sample.kwargs))

                def edit(leaves: Any = leaves, tree: Any = tree, op: str = sample.op) -> None:
                    names = [draft.add_input(x) if torch.is_tensor(x) else x for x in leaves]
                    draft.steps.append(draft.step_of(op, *tree_unflatten(names, tree)))

                if draft.attempt(edit, must_raise=True):
                    return
            elif draft.steps and draft.steps[-1]["results"]:
                change = lambda: change_literal(self.rng, draft.steps[-1], self.profile.dtypes)
                if draft.attempt(change, must_raise=True):
                    return
