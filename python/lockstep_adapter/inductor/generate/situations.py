"""Edits that put a graph into the situations in which compilers fail. Each may turn out unsound."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable

import torch
from torch._inductor.fx_passes import group_batch_fusion, split_cat

from lockstep_adapter import Json
from lockstep_adapter.terms import term

from ..calls.tensors import Saved
from ..open.terms import names_in, value_of
from ..samples import SAMPLES
from .draft import Budget, Draft, Name, Unsound
from .inputs import SIZES, Profile, converted, draw_dtype, resampled, strayed, varied
from .literals import add_option, change_literal, drop_option, literals_in, other_than

Edit = Callable[[Draft, Profile], bool | None]
# What people turn on, beside the entries that any graph can take.
POPULAR = {
    "threads": ["2", "3"],
    "dynamo.capture_scalar_outputs": ["true"],
    "dynamo.capture_dynamic_output_shape_ops": ["true"],
    "emulate_precision_casts": ["true"],
    "coordinate_descent_tuning": ["true"],
    "grad_mode": ["no_grad", "inference_mode"],
}
OTHER_VALUES = ["tiny", "huge", "offset", "ties", "special"]
PASS_TABLES = {
    "pre_grad_fusion_options": [*split_cat.PRE_GRAD_PATTERNS, *group_batch_fusion.PRE_GRAD_FUSIONS],
    "post_grad_fusion_options": [*split_cat.POST_GRAD_PATTERNS],
}


def tensor_inputs(draft: Draft) -> list[str]:
    return [name for name in draft.graph()["inputs"] if torch.is_tensor(draft.calls[0][name])]


def in_a_step(change: Callable[..., None]) -> Edit:
    def edit(draft: Draft, profile: Profile) -> bool:
        step = draft.rng.choice(draft.steps[draft.settled :])
        before = repr(step)
        change(draft.rng, step, profile.dtypes)
        return repr(step) != before

    return edit


def change_a_dtype(draft: Draft, profile: Profile) -> None:
    name, dtype = draft.rng.choice(tensor_inputs(draft)), draw_dtype(draft.rng, profile.dtypes)
    for call in draft.calls:
        call[name] = converted(draft.rng, call[name].detach(), dtype)


def change_a_layout(draft: Draft, profile: Profile) -> None:
    name = draft.rng.choice(tensor_inputs(draft))
    for call in draft.calls:
        call[name] = strayed(draft.rng, call[name].detach()).requires_grad_(
            call[name].requires_grad
        )


def resized(draft: Draft, call: Json, new: int) -> Json:
    """With another size wherever one of its sizes stands."""
    tensors = {name: x for name, x in call.items() if torch.is_tensor(x)}
    old = draft.rng.choice([size for x in tensors.values() for size in x.shape])
    for name, x in tensors.items():
        shape = tuple(new if size == old else size for size in x.shape)
        tensors[name] = resampled(draft.rng, x, shape).requires_grad_(x.requires_grad)
    return call | tensors


def change_a_size(draft: Draft, profile: Profile) -> None:
    draft.calls = [resized(draft, draft.calls[0], profile.size(draft.rng))]


def return_more(draft: Draft, profile: Profile) -> None:
    draft.also_returned.append(draft.rng.choice([*draft.values]))


def lift_a_number(draft: Draft, profile: Profile) -> None:
    """It becomes an argument, the item of a tensor, or a size."""
    rng = draft.rng
    places = [(i, x) for i, step in enumerate(draft.steps) for x in literals_in(step)]
    places = [(i, x) for i, x in places if x["kind"] == "number"]
    # A small integer is mostly an axis, which programs seldom compute.
    weights = [1 if type(value_of(x)) is int and value_of(x) < 3 else 10 for _, x in places]
    if max(weights) == 1 and draft.chance(0.7):
        raise Unsound
    at, chosen = rng.choices(places, weights)[0]
    value, kind, step = value_of(chosen), rng.randrange(4), None
    if kind == 0:
        tensor = draft.add_input(torch.tensor(value))
        step = draft.step_of("Tensor::item", [tensor], {})
    elif kind == 1:
        sizes = [(x, i) for x in tensor_inputs(draft) for i in range(draft.calls[0][x].dim())]
        equal = [(x, i) for x, i in sizes if draft.calls[0][x].shape[i] == value]
        tensor, axis = rng.choice(equal or sizes)  # type: ignore[assignment]
        step = draft.step_of("Tensor::size", [Name(tensor), axis], {})
    name = step["results"][0] if step else draft.add_input(value)
    # A program uses one number in several places.
    later = [x for i, x in places if i >= at and x is not chosen]
    for one in [chosen, *(x for x in later if type(value_of(x)) is float and draft.chance(0.5))]:
        one |= term("value", str(name)) | {"key": one["key"]}
    draft.steps[at:at] = [step] if step else []
    if kind == 1 and draft.chance(0.7):
        draft.settings["dynamic"] = "true"


def call_again(draft: Draft, profile: Profile) -> None:
    """With other numbers, and maybe other shapes or strides."""
    rng, call = draft.rng, dict(draft.calls[-1])
    numbers = [name for name, x in call.items() if not torch.is_tensor(x)]
    for name in numbers:
        is_float = type(call[name]) is float
        call[name] = round(rng.uniform(0, 2), 2) if is_float else other_than(rng, call[name], [])
    if not numbers or draft.chance(0.3):
        if draft.chance(0.75):
            call = resized(draft, call, rng.choice(SIZES))
        else:
            x = call[name := rng.choice(tensor_inputs(draft))]
            call[name] = strayed(rng, x.detach()).requires_grad_(x.requires_grad)
    draft.calls.append(call)


def call_with_other_values(draft: Draft, kind: str) -> bool:
    """It costs no compile, since types, strides and overlaps stay as they are."""
    call, memories = dict(draft.calls[0]), {}
    share = 1 if draft.chance(0.7) else 0.5
    for name in tensor_inputs(draft):
        x = call[name]
        key = x.untyped_storage().data_ptr()
        if key not in memories and x.is_floating_point() and x.numel() and draft.chance(share):
            whole = x.detach().new_empty(0).set_(x.untyped_storage())
            memories[key] = varied(draft.rng, whole.nan_to_num(), kind).untyped_storage()
    for name in tensor_inputs(draft):
        x = call[name]
        if (memory := memories.get(x.untyped_storage().data_ptr())) is not None:
            call[name] = Saved(x, name, memory).upon(memory).requires_grad_(x.requires_grad)
    draft.calls.append(call)
    return bool(memories)


def break_the_graph(draft: Draft, profile: Profile) -> None:
    step = draft.step_of("torch::_dynamo.graph_break", [], {}) | {"results": []}
    draft.steps.insert(draft.rng.randrange(1, len(draft.steps)), step)


def ask_for_gradient(draft: Draft, name: str) -> bool:
    for call in draft.calls:
        call[name] = call[name].detach().requires_grad_()
    if draft.settings.get("grad_mode", "grad") != "grad":
        return False
    outputs = [x for x in draft.run(draft.calls[0]).values() if torch.is_tensor(x) and x.grad_fn]
    # An op may have no derivative, or need a value that has been written over.
    with Budget():
        torch.autograd.backward(outputs, [torch.ones_like(x) for x in outputs])
    return bool(outputs)


def checkpoint_a_part(draft: Draft, profile: Profile) -> bool:
    start = draft.rng.randrange(len(draft.steps))
    steps = draft.steps[start : start + draft.rng.randint(1, 2)]
    results = [name for step in steps for name in step["results"]]
    used = [name for step in steps for name in names_in(step["arguments"]) if name not in results]
    keys = {x["key"] for step in steps for x in step["arguments"]}
    writes = keys & {"out", "inplace"} or any(step["op"].endswith("_") for step in steps)
    if writes or not results or draft.regions:
        return False
    name, inputs = draft.new_name("part"), [*dict.fromkeys(used)]
    outputs = [term("value", result) for result in results]
    region = {"name": name, "inputs": inputs, "steps": steps, "outputs": outputs}
    draft.regions.append(region | {"returns_one": False})
    step = draft.step_of(
        "torch::utils.checkpoint.checkpoint", [name, *map(Name, inputs)], {"use_reentrant": False}
    )
    draft.steps[start : start + len(steps)] = [step | {"results": results, "unpacks": True}]
    return True


def turn_on_a_setting(draft: Draft, profile: Profile) -> None:
    rng = draft.rng
    if draft.chance(0.2):
        table = rng.choice([*PASS_TABLES])
        names = sorted(rng.sample(PASS_TABLES[table], len(PASS_TABLES[table]) // 2))
        draft.settings[table] = json.dumps({name: {} for name in names})
    else:
        name, values = rng.choice([*(POPULAR if draft.chance(0.6) else SAMPLES).items()])
        draft.settings[name] = rng.choice(values)


def autocast(draft: Draft, profile: Profile) -> None:
    # Unless it is told, the compiler takes the backward pass to run under autocast too.
    draft.settings |= {"autocast": "bfloat16", "functorch.backward_pass_autocast": "off"}


def make_sizes_symbolic(draft: Draft, profile: Profile) -> None:
    draft.settings["dynamic"] = "true"


# They make a near miss of a pattern, and a mutant of a case.
SMALL_CHANGES: list[Edit] = [
    in_a_step(change_literal),
    in_a_step(change_literal),
    in_a_step(add_option),
    in_a_step(add_option),
    in_a_step(drop_option),
    change_a_dtype,
    change_a_layout,
    change_a_size,
    return_more,
]
# In this order, each in so many of the cases.
SITUATIONS: list[tuple[Edit, float]] = [
    (return_more, 0.3),
    (lift_a_number, 0.35),
    (lift_a_number, 0.2),
    (break_the_graph, 0.08),
    (turn_on_a_setting, 0.4),
    (turn_on_a_setting, 0.15),
    (autocast, 0.05),
    (make_sizes_symbolic, 0.1),
]


def add_situations(draft: Draft, profile: Profile, scale: float) -> None:
    def tried(edit: Edit) -> bool:
        return any(draft.attempt(lambda: edit(draft, profile)) for _ in range(3))

    for edit, share in SITUATIONS:
        if draft.chance(share * scale):
            tried(edit)
    if draft.chance(0.35 * scale):
        names = [name for name in tensor_inputs(draft) if draft.chance(0.8)]
        asked = [draft.attempt(lambda name=name: ask_for_gradient(draft, name)) for name in names]  # type: ignore[misc]
        if any(asked) and draft.chance(0.15):
            tried(checkpoint_a_part)
        if any(asked) and draft.chance(0.25):
            budget = draft.rng.choice(["0.0", "0.0", "0.5"])
            draft.settings["functorch.activation_memory_budget"] = budget
    has_numbers = len(tensor_inputs(draft)) < len(draft.graph()["inputs"])
    if len(draft.calls) == 1 and draft.chance((0.7 if has_numbers else 0.12) * scale):
        # The second call makes things symbolic, and only later ones rely on that.
        for _ in range(draft.rng.randint(2, 3)):
            tried(call_again)
    if profile.values == "plain" and not draft.calls[1:] and draft.chance(scale):
        for kind in draft.rng.sample(OTHER_VALUES, 2):
            draft.attempt(functools.partial(call_with_other_values, draft, kind))
