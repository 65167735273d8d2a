"""Each op as a Python expression over PyTorch's own ops. Nothing here needs torch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lockstep_adapter import Json, Unsupported

from .values import Value, torch_dtype


@dataclass
class Call:
    operands: list[Value]
    attrs: Json
    results: list[Json]
    place: str  # "" or a device argument with its comma.

    @property
    def x(self) -> Value:
        return self.operands[0]

    @property
    def shape(self) -> list[int]:
        return list(self.results[0]["shape"])

    def __getitem__(self, key: str) -> Any:
        return self.attrs[key]

    def optional(self, position: int) -> str:
        return str(self.operands[position]) if position < len(self.operands) else "None"


Rule = Callable[[Call], str]
# The protocol sends these as numbers.
FLAGS = {"keepdim", "descending", "largest"}


def template(text: str) -> Rule:
    """{0}, {1}, ... are operands, and {name} is an attribute."""

    def rule(c: Call) -> str:
        attrs = {key: bool(value) if key in FLAGS else value for key, value in c.attrs.items()}
        return text.format(*c.operands, **attrs, place=c.place)

    return rule


def binary(text: str, scalar_first: bool = False) -> Rule:
    def rule(c: Call) -> str:
        a, b = c.operands
        # A Python number would turn bool arithmetic into integer arithmetic.
        if a.dtype == "bool":
            return text.format(a, b)
        if b.scalar is not None or not scalar_first:
            return text.format(a, b.plain)
        return text.format(f"({a.plain})" if a.plain.startswith("-") else a.plain, b)

    return rule


def divide(c: Call) -> str:
    if c.x.is_float:
        return binary("{} / {}", scalar_first=True)(c)
    return binary('torch.div({}, {}, rounding_mode="trunc")')(c)


def clamp(c: Call) -> str:
    x, low, high = c.operands
    if low.scalar is None or high.scalar is None:
        return f"torch.clamp({x}, {low}, {high})"
    return f"torch.clamp({x}, {low.plain}, {high.plain})"


def hardsigmoid(c: Call) -> str:
    if (c["alpha"], c["beta"]) == (1 / 6, 0.5):
        return f"F.hardsigmoid({c.x})"
    return f"torch.clamp({c.x} * {c['alpha']} + {c['beta']}, 0, 1)"


def reduction(name: str, more: str = "") -> Rule:
    def rule(c: Call) -> str:
        # To torch, no axes mean all.
        x, axes = (str(c.x), c["axes"]) if c["axes"] else (f"{c.x}.unsqueeze(-1)", [c.x.rank])
        rest = ", keepdim=True" * bool(c["keepdim"] and c["axes"]) + more.format(**c.attrs)
        if name in ("sum", "prod") and not c.x.is_float:
            rest += f", dtype={torch_dtype(c.x.dtype)}"
        if name == "prod":
            return x + "".join(f".prod({axis}{rest})" for axis in reversed(axes))
        cast = ".bool()" * (name in ("any", "all") and c.x.dtype == "u8")
        return f"{x}.{name}({axes}{rest}){cast}"

    return rule


def cumsum(c: Call) -> str:
    dtype = "" if c.x.is_float else f", dtype={torch_dtype(c.x.dtype)}"
    return f"{c.x}.cumsum({c['axis']}{dtype})"


def subscript(axis: int, index: str) -> str:
    return "[" + ":, " * axis + index + "]"


def slice_of(c: Call) -> str:
    step = "" if c["step"] == 1 else f":{c['step']}"
    return f"{c.x}" + subscript(c["axis"], f"{c['start']}:{c['stop']}{step}")


def pad_list(low: list[int], high: list[int]) -> list[int]:
    """In the order of F.pad: the last axis first."""
    return [width for ends in reversed(list(zip(low, high))) for width in ends]


def pad(c: Call) -> str:
    x, fill = c.operands
    text, shape = str(x), list(x.shape)
    for axis, gap in enumerate(c["interior"]):
        if gap and shape[axis]:
            shape[axis] += (shape[axis] - 1) * gap
            text = f"{fill}.expand({shape}).clone().slice_scatter({text}, {axis}, step={gap + 1})"
    widths = pad_list(c["low"], c["high"])
    # F.pad takes its value as a double.
    if fill.scalar is not None and (x.is_float or abs(fill.scalar) < 2**53):
        return f"F.pad({text}, {widths}, value={fill.plain})"
    inside = f"F.pad(torch.ones({shape}, dtype=torch.bool{c.place}), {widths})"
    return f"torch.where({inside}, F.pad({text}, {widths}), {fill})"


def pad_border(c: Call) -> str:
    mode = {"reflect": "reflect", "edge": "replicate", "wrap": "circular"}[c["mode"]]
    widths, spatial = pad_list(c["low"], c["high"]), c.x.rank - 2
    if mode == "circular" and min(widths, default=0) < 0:
        raise Unsupported("torch crops before it wraps around")
    if 1 <= spatial <= 3 and not any(widths[2 * spatial :]):
        return f"F.pad({c.x}, {widths[: 2 * spatial]}, {mode!r})"
    text, shape = str(c.x), list(c.x.shape)
    for axis, ends in enumerate(zip(c["low"], c["high"])):
        if any(ends):
            rows = f"{text}.movedim({axis}, -1).reshape(-1, 1, {shape[axis]})"
            shape[axis] += sum(ends)
            moved = shape[:axis] + shape[axis + 1 :] + [shape[axis]]
            text = f"F.pad({rows}, {ends}, {mode!r}).reshape({moved}).movedim(-1, {axis})"
    return text


def unfold(c: Call) -> str:
    reach = (c["size"] - 1) * c["dilation"] + 1
    every = "" if c["dilation"] == 1 else f"[..., ::{c['dilation']}]"
    return f"{c.x}.unfold({c['axis']}, {reach}, {c['step']}){every}"


def wrapped_index(c: Call) -> str:
    index = c.operands[1]
    return str(index) if index.is_plain_index() else f"{index}.long() % {c.x.shape[c['axis']]}"


def scatter(suffix: str) -> Rule:
    def rule(c: Call) -> str:
        x, index, values = c.operands
        axis, combine = c["axis"], c["combine"]
        # Indexing is what takes negative and 32-bit indices.
        if combine in ("none", "add") and not index.is_plain_index():
            places = [
                str(index)
                if i == axis
                else f"torch.arange({size}{c.place})" + ".unsqueeze(1)" * (x.rank - 1 - i)
                for i, size in enumerate(x.shape)
            ]
            return f"{x}.index_put{suffix}([{', '.join(places)}], {values}, {combine == 'add'})"
        operands = f"{axis}, {wrapped_index(c)}, {values}"
        if combine in ("none", "add"):
            return f"{x}.scatter{'_add' * (combine == 'add')}{suffix}({operands})"
        how = {"mul": "prod", "min": "amin", "max": "amax"}[combine]
        return f"{x}.scatter_reduce{suffix}({operands}, {how!r})"

    return rule


def select(c: Call) -> str:
    x, index = c.operands
    if "axis" not in c.attrs and index.is_plain_index():
        return f"F.embedding({index}, {x})"
    axis = c.attrs.get("axis", 0)
    if index.rank == 1 and index.is_plain_index():
        return f"{x}.index_select({axis}, {index})"
    # An index of rank 0 would be read as a Python number.
    if index.rank == 0:
        return f"{x}{subscript(axis, f'{index}[None]')}.squeeze({axis})"
    return f"{x}{subscript(axis, str(index))}"


def listed(c: Call) -> str:
    return ", ".join(map(str, c.operands))


def draw(name: str) -> Rule:
    return lambda c: f"torch.{name}({c.shape}, dtype={torch_dtype(c['dtype'])}{c.place})"


SAME_NAME = """neg abs sign square relu floor ceil trunc round sqrt rsqrt reciprocal isnan isinf exp
expm1 log log1p erf sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sigmoid clone
detach""".split()

RULES: dict[str, Rule] = {
    **{name: template(f"{{0}}.{name}()") for name in SAME_NAME},
    **{name: template(f"F.{name}({{0}})") for name in ("silu", "mish", "hardswish")},
    **{name: template(f"torch.{name}({{0}}, {{1}})") for name in ("minimum", "maximum", "atan2")},
    **{name: binary(f"torch.{name}({{}}, {{}})") for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{name: template(f"{{0}}.{name}({{diagonal}})") for name in ("tril", "triu")},
    **{name: template(f"{{0}}.{name}({{axis}}, {{keepdim}})") for name in ("argmin", "argmax")},
    **{name: binary(f"{{}}.{name}({{}})") for name in ("add_", "sub_", "mul_")},
    **{name: reduction(name) for name in ("sum", "prod", "mean", "any", "all", "logsumexp")},
    "add": binary("{} + {}", scalar_first=True),
    "sub": binary("{} - {}", scalar_first=True),
    "mul": binary("{} * {}", scalar_first=True),
    "pow": binary("{} ** {}", scalar_first=True),
    "div": divide,
    "rem": binary("torch.fmod({}, {})"),
    "mod": binary("{} % {}"),
    "floordiv": binary("{} // {}"),
    "and": binary("{} & {}"),
    "or": binary("{} | {}"),
    "xor": binary("{} ^ {}"),
    "shl": binary("{} << {}"),
    "shr": binary("{} >> {}"),
    "not": template("~{0}"),
    "cast": lambda c: f"{c.x}.to({torch_dtype(c['dtype'])})",
    "where": template("torch.where({0}, {1}, {2})"),
    "fma": template("torch.addcmul({2}, {0}, {1})"),
    "clamp": clamp,
    # Past its threshold, softplus returns x, which is only as good as f32.
    "softplus": lambda c: f"F.softplus({c.x}{', threshold=40' * (c.x.dtype == 'f64')})",
    "leaky_relu": template("F.leaky_relu({0}, {alpha})"),
    "elu": template("F.elu({0}, {alpha})"),
    "gelu": template("F.gelu({0}, approximate={approximate!r})"),
    "hardsigmoid": hardsigmoid,
    "iota": template("torch.arange({size}{place})"),
    "rand": draw("rand"),
    "randn": draw("randn"),
    # Which elements are dropped would depend on the layout.
    "dropout": template("F.dropout({0}.contiguous(), {p})"),
    "reshape": template("{0}.reshape({shape})"),
    "permute": template("{0}.permute({perm})"),
    "expand": template("{0}.expand({shape})"),
    "slice": slice_of,
    "flip": template("{0}.flip({axes})"),
    "concat": lambda c: f"torch.cat([{listed(c)}], {c['axis']})",
    "split": template("{0}.split({sizes}, {axis})"),
    "slice_update": template("{0}.slice_scatter({1}, {axis}, {start}, {stop}, {step})"),
    "pad": pad,
    "pad_border": pad_border,
    "unfold": unfold,
    "gather": lambda c: f"{c.x}.gather({c['axis']}, {wrapped_index(c)})",
    "scatter": scatter(""),
    "scatter_": scatter("_"),
    "index_select": select,
    "embedding": select,
    "sort_rank": template(
        "{0}.argsort(dim={axis}, descending={descending}, stable=True).argsort({axis})"
    ),
    "topk": template("{0}.topk({k}, {axis}, {largest})"),
    "max": reduction("amax"),
    "min": reduction("amin"),
    "var": reduction("var", ", correction={correction}"),
    "std": reduction("std", ", correction={correction}"),
    "cumsum": cumsum,
    "scan": cumsum,
    "copy_": template("{0}.copy_({1})"),
    "demo::scale.default": template("torch.ops.demo.scale({0}, 2)"),
    "demo::scale.triple": template("torch.ops.demo.scale({0}, 3)"),
}
