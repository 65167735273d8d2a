"""Answers Lockstep's requests on stdin and stdout."""

from __future__ import annotations

import ctypes
import functools
import json
import mmap
import os
import shlex
import signal
import sys
import traceback
from contextlib import nullcontext
from typing import BinaryIO

from . import patience
from .messages import Case, Invalid, Json, Settings, Tensor, Unavailable, Unsupported
from .space import raise_if_about_space, require_room

PROTOCOL = 1
PR_SET_PDEATHSIG = 1


class Adapter:
    """One compiler. Only `describe` and `run` are needed."""

    # The server sets these before it calls `describe`.
    scratch: str  # A folder that Lockstep removes. Other processes use it too.
    given: Settings  # The settings on the command line. A case may bring others.
    guided: bool  # Whether features steer the search. Otherwise they are only reported.
    preloads: list[str]
    preloaded: Json  # What those files defined.
    # Whether the present run only guides a search, and may take the short cuts of a batch.
    draft = False

    def load(self) -> None:
        """Imports the compiler, before the user's files are run."""

    def describe(self) -> Json:
        """The answer to `hello`."""
        raise NotImplementedError

    def prepare(self, settings: Settings) -> None:
        """Checks the settings, and does what is slow only the first time."""

    def run(self, case: Case, settings: Settings) -> list[Tensor]:
        """Outputs, then written inputs, then gradients."""
        raise NotImplementedError

    def run_all(self, cases: list[Case], settings: Settings) -> list[list[Tensor] | Exception]:
        results: list[list[Tensor] | Exception] = []
        for case in cases:
            try:
                results.append(self.run(case, settings))
            except Exception as error:
                results.append(error)
        return results

    def switches(self, settings: Settings) -> list[str]:
        """What the last run could have turned off, even if it crashed."""
        return []

    def explain(self, error: Exception) -> str:
        """The text of a failure. Its first line tells it from other failures."""
        return f"{type(error).__name__}: {error}\n" + "".join(
            traceback.format_exception(error)[-4:]
        )

    def script(self, request: Json) -> str | None:
        """A Python program that shows the failure."""
        return None

    def ir(self, case: Case, settings: Settings, switch: str) -> str | None:
        """The program after the subsystem of `switch`, in the same text for equal compiles."""
        return None

    def about_open_graph(self, request: Json) -> Json:
        """The reply to any request with an open graph, and to `read`."""
        return {}

    def generate(self, request: Json) -> Json:
        """A case of the compiler's own ops, if `describe` has promised such."""
        return {}

    def reached(self, case: Case, settings: Settings) -> list[str]:
        """The features of the compiler that a case which has just run has reached."""
        return []

    def may_fork(self) -> bool:
        """Whether cases can run in a fork, which makes a crash cheap."""
        return False

    def is_worn(self) -> bool:
        """Whether this process should give way to a new one, to free what it has leaked."""
        return False


class Server:
    def __init__(self, adapter: Adapter, requests: BinaryIO, replies: BinaryIO) -> None:
        self.adapter, self.requests, self.replies = adapter, requests, replies
        self.pending = mmap.mmap(-1, 8)  # The id that the fork is working on, or 0.
        self.resumed = mmap.mmap(-1, 1)  # Whether the fork was told to let the program go on.

    def serve(self) -> None:
        for line in self.requests:
            request = json.loads(line)
            if request["request"] == "resume":
                return self.reply(request["id"], {})
            runs = request["request"] in ("run", "ir") or "open" in request
            if not runs or not self.adapter.may_fork():
                give_up = functools.partial(self.give_up, request["id"])
                answer = self.answer(request, functools.partial(patience.or_else, give_up))
                worn = runs and self.adapter.is_worn()
                self.reply(request["id"], answer | {"retire": True} if worn else answer)
            elif (child := os.fork()) == 0:
                self.serve_in_fork(request)
            else:
                code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
                if self.resumed[0]:
                    return
                if unanswered := int.from_bytes(self.pending[:], "little"):
                    how = signal.Signals(-code).name if code < 0 else f"exit code {code}"
                    self.reply(unanswered, self.crash(how))

    def give_up(self, number: int) -> None:
        """From another thread. Nothing else ends an op."""
        self.reply(number, patience.REFUSAL | {"retire": True})
        os._exit(0)

    def crash(self, how: str) -> Json:
        try:
            require_room(self.adapter.scratch)
        except Unavailable as error:
            return {"unavailable": str(error)}
        if how == patience.ENDED_BY.name:
            return patience.REFUSAL
        return {"crash": how}

    def serve_in_fork(self, request: Json) -> None:
        # Lockstep sends nothing before it has its answer, so neither process reads ahead.
        try:
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            while True:
                self.pending[:] = request["id"].to_bytes(8, "little")
                self.resumed[0] = request["request"] == "resume"
                self.reply(request["id"], self.answer(request, patience.ending_fork))
                is_done = self.resumed[0] or self.adapter.is_worn()
                if is_done or not (line := self.requests.readline()):
                    os._exit(0)
                request = json.loads(line)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def reply(self, number: int, answer: Json) -> None:
        line = json.dumps({"id": number, **answer}).encode()
        self.pending[:] = bytes(8)
        self.replies.write(line + b"\n")
        self.replies.flush()

    def answer(self, request: Json, limit: patience.Limit = nullcontext) -> Json:
        patience.LIMIT.set(limit if "open" in request and request.get("draft") else nullcontext)
        try:
            try:
                return self.carry_out(request)
            except Exception as error:
                raise_if_about_space(error)
                raise
        except Unavailable as error:
            return {"unavailable": str(error)}
        except Invalid as error:
            return {"invalid": str(error)}

    def carry_out(self, request: Json) -> Json:
        adapter, kind, settings = self.adapter, request["request"], request.get("settings", {})
        adapter.draft = request.get("draft", False)
        if kind == "hello":
            return self.greet(request)
        if "open" in request or kind == "read":
            return adapter.about_open_graph(request)
        if kind == "generate":
            return adapter.generate(request)
        if kind == "prepare":
            adapter.prepare(settings)
        if kind == "run":
            cases = [Case.read(case) for case in request["cases"]]
            results = adapter.run_all(cases, settings)
            switches = adapter.switches(settings) if len(results) == 1 else []
            replies = [self.write(result, switches) for result in results]
            for case, reply in zip(cases, replies):
                if "outputs" in reply:
                    reply["reached"] = [f"feature/{x}" for x in adapter.reached(case, settings)]
            return {"results": replies}
        if kind == "switches":
            return {"switches": adapter.switches(settings)}
        if kind == "script" and (text := adapter.script(request)):
            return {"script": text, "interpreter": [sys.executable]}
        if kind == "ir":
            text = adapter.ir(Case.read(request["case"]), settings, request["switch"])
            return {} if text is None else {"ir": text}
        return {}

    def write(self, result: list[Tensor] | Exception, switches: list[str]) -> Json:
        if not isinstance(result, Exception):
            return {"outputs": [tensor.write() for tensor in result], "switches": switches}
        raise_if_about_space(result)
        if isinstance(result, Unsupported):
            return {"unsupported": str(result)}
        require_room(self.adapter.scratch)
        return {"error": self.adapter.explain(result)}

    def greet(self, request: Json) -> Json:
        adapter = self.adapter
        adapter.scratch, adapter.preloads = request["scratch"], request["preload"]
        adapter.given, adapter.preloaded = request["settings"], {}
        adapter.guided = request.get("guided", False)
        adapter.load()
        for path in adapter.preloads:
            sys.path.insert(0, os.path.dirname(path))
            try:
                namespace = {"__name__": "preloaded", "__file__": path}
                with open(path, "rb") as file:
                    exec(compile(file.read(), path, "exec"), namespace)
            except Exception as error:
                lines = traceback.format_exception(error)
                raise Invalid(f"--preload {path} failed:\n" + "".join(lines[2:])) from None
            adapter.preloaded = adapter.preloaded | namespace
        return {"protocol": PROTOCOL, **adapter.describe()}


def serve(adapter: Adapter) -> None:
    """Whatever the compiler prints from here on goes to stderr, and it reads an empty stdin."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    Server(adapter, requests, replies).serve()


def missing(error: ImportError, packages: str) -> Unavailable:
    """Says how to get a Python that has the package."""
    return Unavailable(
        f"{sys.executable} cannot import {error.name or 'the target'} ({error}). Name another "
        "Python with --python, or install it:\n"
        f"  {shlex.quote(sys.executable)} -m pip install {packages}"
    )
