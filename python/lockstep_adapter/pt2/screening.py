"""Makes a saved program's JSON safe for PyTorch's deserializer, which trusts it.

The deserializer gives sizes to `sympify`, which evaluates them. It writes names into Python source
that it then executes, follows a node's target from attribute to attribute, and imports the modules
that a tree of inputs or outputs names. So what the converter does not need is dropped, and every
other text must have a form that is known to be harmless.
"""

import ast
import functools
import re
from collections import Counter
from typing import Any

import sympy
import torch
from torch.utils._sympy import functions

from .errors import BadInput, shown, unsupported_ops

EMPTIED: dict[str, Any] = {
    "metadata": {},
    "module_call_graph": [],
    "treespec_namedtuple_fields": {},
    "guards_code": [],
    "torch_version": "",
}
# Objects whose keys are the model's own names, which are only looked up.
TABLES = {
    *(f"{kind}_values" for kind in ("tensor", "sym_int", "sym_float", "sym_bool", "custom_obj")),
    *("range_constraints", "opset_version", "as_string_to_argument"),
}
# Texts that are looked up, or are quoted where they reach source.
FREE_TEXTS = {
    *("as_string", "as_strings", "parameter_name", "buffer_name", "tensor_constant_name"),
    *("custom_obj_name", "class_fqn"),
}
WORD = re.compile(r"\w*|-Infinity")
OP = re.compile(r"torch\.ops(\.\w+){2,3}")
SIZE_FUNCTION = re.compile(r"(_operator|math)\.[a-z]\w*|torch\._?sym_\w+")

SYMBOL = re.compile(r"[a-z]+\d+")
SIZE_CHARACTERS = re.compile(r"[\w ()',.=<>!+*/%&|~-]+", re.ASCII)
SIZE_CONSTANTS = {"true", "false", "oo", "zoo", "nan", "int_oo"}
SIZE_CLASSES = {
    *"Symbol Integer Float Rational Add Mul Pow Abs Max Min floor ceiling Piecewise".split(),
    *"ExprCondPair And Or Not Eq Ne Equality Unequality LessThan GreaterThan".split(),
    *"StrictLessThan StrictGreaterThan".split(),
    *(
        name
        for name, member in vars(functions).items()
        if isinstance(member, type) and issubclass(member, sympy.Basic)
    ),
}
LITERALS = {"Symbol": SYMBOL, "Float": re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?")}


def is_arithmetic(node: ast.expr) -> bool:
    match node:
        case ast.Constant(value=value):
            return isinstance(value, (int, float))
        case ast.Name(id=name):
            return name in SIZE_CONSTANTS or bool(SYMBOL.fullmatch(name))
        case ast.UnaryOp(operand=operand):
            return is_arithmetic(operand)
        case ast.BinOp(left=left, right=right) | ast.Compare(left=left, comparators=[right]):
            return is_arithmetic(left) and is_arithmetic(right)
        case ast.Call(func=ast.Name(id=name), args=operands) if name in SIZE_CLASSES:
            # Any other class would evaluate a string in its turn.
            match operands:
                case [ast.Constant(value=str(text))] if name in LITERALS:
                    operands = [] if LITERALS[name].fullmatch(text) else operands
            return all(map(is_arithmetic, [*operands, *(k.value for k in node.keywords)]))
    return False


def is_size(text: str) -> bool:
    try:
        tree = ast.parse(text, mode="eval")
    except (SyntaxError, ValueError):
        return False
    return bool(SIZE_CHARACTERS.fullmatch(text)) and is_arithmetic(tree.body)


def lack_of(target: str) -> str | None:
    """Why a node cannot call it, if it cannot."""
    if not OP.fullmatch(target):
        return None if SIZE_FUNCTION.fullmatch(target) else "it is not an op"
    try:
        op = functools.reduce(getattr, target.split(".")[2:], torch.ops)
    except (AttributeError, RuntimeError):
        return f"PyTorch {torch.__version__} has no such op"
    is_op = isinstance(op, (torch._ops.OpOverload, torch._ops.HigherOrderOperator))
    return None if is_op else "it is not an op"


def screened(program: Any) -> Any:
    """The parsed JSON of a program, without what is dropped. Raises for what cannot be."""
    lacking: Counter[tuple[str, str]] = Counter()

    def check(key: str, text: str) -> None:
        if key in ("target", "as_operator"):
            if reason := lack_of(text):
                lacking[text.removeprefix("torch.ops."), reason] += 1
        elif key == "expr_str":
            if not is_size(text):
                raise BadInput(f"a size is not arithmetic, and could run code: {shown(text)}")
        elif key not in FREE_TEXTS and not WORD.fullmatch(text):
            raise BadInput(f"a {shown(key)} is not a plain word, and could run code: {shown(text)}")

    def visit(key: str, item: Any) -> Any:
        if key in EMPTIED:
            return EMPTIED[key]
        if isinstance(item, list):
            return [visit(key, element) for element in item]
        if isinstance(item, dict):
            return {k: visit("" if key in TABLES else k, v) for k, v in item.items()}
        if isinstance(item, str):
            check(key, item)
        return item

    program = visit("", program)
    if lacking:
        raise unsupported_ops(lacking)
    return program
