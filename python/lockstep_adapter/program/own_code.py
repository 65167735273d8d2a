"""The source of a program's own passes, ops and backend, without the rest of the program."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import math
import os
import sys
import sysconfig
import textwrap
import types
from typing import Any

STANDARD = sysconfig.get_path("stdlib") + os.sep


class NotWritable(Exception):
    pass


def names_used(node: ast.AST) -> set[str]:
    return {x.id for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load)}


def names_bound(node: ast.AST) -> set[str]:
    if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
        return {node.name}
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        return {(x.asname or x.name).partition(".")[0] for x in node.names}
    if isinstance(node, (ast.Assign, ast.AnnAssign)):
        return {
            x.id for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)
        }
    return set()


def free_names(node: ast.AST) -> set[str]:
    """Nearly: a name that is bound anywhere within it counts as local."""
    stores = {
        x.id for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)
    }
    local = stores | {x.arg for x in ast.walk(node) if isinstance(x, ast.arg)}
    return names_used(node) - (
        local if isinstance(node, (ast.FunctionDef, ast.ClassDef)) else set()
    )


def registrations(node: ast.AST, words: tuple[str, ...]) -> list[ast.AST]:
    """The calls by which a statement adds to an op or to a table of patterns."""
    calls = getattr(node, "decorator_list", []) + (
        [node.value] if isinstance(node, (ast.Expr, ast.Assign)) else []
    )
    head = lambda call: ast.unparse(call.func if isinstance(call, ast.Call) else call)
    return [call for call in calls if any(word in head(call) for word in words)]


def statements_of(module: types.ModuleType) -> list[ast.stmt]:
    """With those that only a main module runs."""
    source = "".join(linecache.getlines(getattr(module, "__file__", "")))
    flat: list[ast.stmt] = []
    for node in ast.parse(source).body:
        is_guard = isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)
        flat += node.body if isinstance(node, ast.If) and is_guard else [node]
    # A bug report must run without Lockstep, which the program may import in one line with torch.
    for node in flat:
        if isinstance(node, ast.Import):
            node.names = [x for x in node.names if x.name != "lockstep"] or node.names
    return flat


class OwnCode:
    # A statement that calls something with such a name belongs to what it mentions.
    registering: tuple[str, ...] = ()

    def __init__(self) -> None:
        self.main = sys.modules["__main__"]
        self.statements = statements_of(self.main)
        self.wanted: set[str] = set()  # Globals of the main module.
        self.ops: set[str] = set()
        self.imports: list[str] = []
        self.definitions: list[str] = []

    def is_users(self, file: str) -> bool:
        is_library = "site-packages" in file or "dist-packages" in file
        return not is_library and not file.startswith((STANDARD, "<frozen"))

    def state_of(self, thing: Any) -> dict[str, Any] | None:
        return getattr(thing, "__dict__", None)

    def need_module(self, name: str) -> str:
        module = sys.modules[name]
        if self.is_users(getattr(module, "__file__", None) or "<frozen>"):
            folder = os.path.dirname(os.path.abspath(module.__file__ or ""))
            for _ in range(name.count(".") + hasattr(module, "__path__")):
                folder = os.path.dirname(folder)
            self.imports.append(f"import sys; sys.path.insert(0, {folder!a})")
        self.imports.append(f"import {name}")
        return name

    def spell(self, thing: Any, depth: int = 0) -> str:
        """An expression for it."""
        inner = lambda x: self.spell(x, depth + 1)
        if depth > 12:
            raise NotWritable(type(thing).__name__)
        if isinstance(thing, (bool, int, float, str, bytes, type(None))):
            is_special = isinstance(thing, float) and not math.isfinite(thing)
            return f'float("{thing!r}")' if is_special else ascii(thing)
        if isinstance(thing, types.ModuleType):
            return self.need_module(thing.__name__)
        if type(thing) in (list, tuple, set):
            return f"{type(thing).__name__}([{', '.join(map(inner, thing))}])"
        if type(thing) is dict:
            return f"{{{', '.join(f'{inner(k)}: {inner(x)}' for k, x in thing.items())}}}"
        for name, value in vars(self.main).items():
            if value is thing and any(name in names_bound(x) for x in self.statements):
                self.wanted.add(name)
                return name
        if isinstance(thing, types.MethodType):
            return f"{inner(thing.__self__)}.{thing.__name__}"
        if isinstance(thing, functools.partial):
            self.imports.append("import functools")
            return f"functools.partial({inner(thing.func)}, *{inner(thing.args)}, **{inner(thing.keywords)})"
        home, path = getattr(thing, "__module__", None), getattr(thing, "__name__", "")
        if (
            home in sys.modules
            and home != "__main__"
            and getattr(sys.modules[home], path, None) is thing
        ):
            return f"{self.need_module(home)}.{path}"
        if isinstance(thing, (types.FunctionType, type)):
            return self.spell_nested(thing, inner)
        if (state := self.state_of(thing)) is None:
            raise NotWritable(type(thing).__name__)
        kind = inner(type(thing))
        return f"(lambda x: vars(x).update({inner(state)}) or x)(object.__new__({kind}))"

    def spell_nested(self, thing: Any, inner: Any) -> str:
        """For a function or a class that is defined within another."""
        try:
            text = textwrap.dedent(inspect.getsource(thing))
            (tree,) = ast.parse(text).body
        except (OSError, TypeError, SyntaxError, ValueError):
            raise NotWritable(thing.__name__) from None
        if lambdas := [x for x in ast.walk(tree) if isinstance(x, ast.Lambda)] * (
            thing.__name__ == "<lambda>"
        ):
            tree, text = lambdas[0], f"own = {ast.unparse(lambdas[0])}"  # type: ignore[assignment]
        functions = (
            [thing]
            if inspect.isfunction(thing)
            else filter(inspect.isfunction, vars(thing).values())
        )
        scope = dict(vars(sys.modules[thing.__module__]))
        for function in functions:
            cells = zip(function.__code__.co_freevars, function.__closure__ or ())
            scope |= {name: cell.cell_contents for name, cell in cells}
        scope |= {base.__name__: base for base in getattr(thing, "__bases__", ())}
        name = "own" if lambdas else thing.__name__
        given = sorted(
            (names_used(tree) & scope.keys())
            - {name}
            - {x.arg for x in ast.walk(tree) if isinstance(x, ast.arg)}
        )
        values = [inner(scope[x]) for x in given]
        maker = f"make_{name}_{len(self.definitions)}"
        self.definitions.append(
            f"def {maker}({', '.join(given)}):\n{textwrap.indent(text.rstrip(), '    ')}\n    return {name}\n"
        )
        return f"{maker}({', '.join(values)})"

    def slice_of_main(self) -> list[str]:
        chosen: set[ast.stmt] = set()
        imported = {
            name
            for x in self.statements
            if isinstance(x, (ast.Import, ast.ImportFrom))
            for name in names_bound(x)
        }
        words = {word for op in self.ops for word in (op, op.partition("::")[2])}

        def belongs(node: ast.stmt) -> bool:
            calls = registrations(node, self.registering)
            texts = {
                str(x.value).partition("(")[0]
                for call in calls
                for x in ast.walk(call)
                if isinstance(x, ast.Constant)
            }
            mentioned = {name for call in calls for name in names_used(call)} - imported
            is_binding = bool(names_bound(node) & self.wanted)
            return is_binding or bool(texts & words) or bool(mentioned & self.wanted)

        while more := [x for x in self.statements if x not in chosen and belongs(x)]:
            chosen.update(more)
            for node in more:
                self.wanted |= free_names(node) | names_bound(node)
        for name in sorted(self.wanted & imported):
            module = inspect.getmodule(vars(self.main).get(name))
            if module and self.is_users(getattr(module, "__file__", None) or "<frozen>"):
                self.need_module(module.__name__)
        blank = lambda node: "\n" * isinstance(node, (ast.FunctionDef, ast.ClassDef))
        return [ast.unparse(x) + blank(x) for x in self.statements if x in chosen]

    def lines(self, statements: list[str]) -> list[str]:
        """The statements, after all that they need."""
        of_main = self.slice_of_main()
        return [*dict.fromkeys(self.imports), *of_main, *self.definitions, *statements]
