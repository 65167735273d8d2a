"""Errors as findings."""

import re
import subprocess
import traceback
from dataclasses import dataclass
from typing import Any

from lockstep_adapter.messages import Unavailable, refusal
from lockstep_adapter.space import causes, raise_if_about_space

REFUSALS = (
    *("Unsupported", "UserError", "UncapturedHigherOrderOpError"),
    *("FailOnRecompileLimitHit", "RecompileError"),
)
FAKE_CALL = re.compile(
    r"fake tensors: call_\w+ (?:<[\w -]*?(?:method|function) )?([\w.]+).*: got (\w+)\(.(.*)"
)
# What torch says that it cannot do yet. Its native ops leave it to their callers to check arguments.
STATED_LIMIT = re.compile(
    r"GuardOnDataDependentSymNode|AssertionError .*does not yet handle"
    r"|RuntimeError .*does not support .*\. Please (?!report|file|open|submit)"
    r"|TorchRuntimeError on fake tensors, "
    r"(_?native_\w+|(aten\.)?_batch_norm_\w+|aten._\w+_backward_data) raises"
)
# Eager has no fault to find with the arguments. It lacks a kernel or a cast, gives up or breaks down.
LIMIT_OF_EAGER = re.compile(
    "not implemented for '|Could not run '.*' with arguments from|autocast::prioritize"
    "|converge .* ill-conditioned|INTERNAL ASSERT FAILED|^CUDA error: invalid .*argument"
)


def explain(error: BaseException) -> str:
    """Its first line tells it from others."""
    cause = error
    while inner := getattr(cause, "inner_exception", None) or cause.__cause__:
        # That holds only a command line, with temporary paths. Its wrapper has the message.
        if isinstance(inner, subprocess.CalledProcessError):
            break
        cause = inner
    frames = traceback.extract_tb(cause.__traceback__)
    said = str(cause)
    if from_cxx := re.search(r"error: (.*)", said):
        said = re.sub("‘.*?’", "", from_cxx[1]) + "\n" + said
    elif of_fake := FAKE_CALL.search(said):
        said = f"on fake tensors, {of_fake[1]} raises {of_fake[2]} {of_fake[3]}\n{said}"
    elif of_layout := re.search(r"Error in op: (\S+)", said):
        said = f"{of_layout[1]} gives another layout than its fake kernel\n{said}"
    elif frames and "lockstep_" not in frames[-1].filename:
        said = f"in {frames[-1].name}: {said}"
    # Without the folders, since the text goes into bug reports.
    trace = "".join(
        f"  {frame.filename.rpartition('site-packages/')[2]}:{frame.lineno} in {frame.name}\n"
        for frame in frames[-4:]
        if not re.search("lockstep[_-]", frame.filename)
    )
    return f"{type(cause).__name__} {said[:1500]}\n{trace}"


def origin_of(error: BaseException) -> tuple[Any, ...]:
    """Its type, and the line that has raised it."""
    frames = [*traceback.walk_tb(error.__traceback__)][-1:]
    return type(error), *((frame.f_code.co_filename, line) for frame, line in frames)


@dataclass
class Raised:
    """An error on one side only."""

    text: str  # Its first line tells it from others.
    detail: str


def judge_errors(eager: BaseException | None, compiled: BaseException | None) -> Raised | None:
    if compiled is not None and eager is None:
        raise_if_about_space(compiled)
        if any(type(cause).__name__ == "InvalidCxxCompiler" for cause in causes(compiled)):
            raise Unavailable("Inductor needs g++: install it, or set CXX")
        # With fullgraph=True, that is what the user has asked for.
        if type(compiled).__name__ in REFUSALS and "_dynamo" in type(compiled).__module__:
            raise refusal("dynamo", str(compiled))
        if "stance is 'fail_on_recompile'" in str(compiled):
            raise refusal("dynamo", str(compiled))
        if isinstance(warning := getattr(compiled, "inner_exception", compiled), Warning):
            raise refusal("a warning is raised as an error", str(warning))
        if STATED_LIMIT.match(text := explain(compiled)):
            raise refusal("a limit of torch.compile", text)
        return Raised(text, f"compiled: {text.rstrip()}")
    if eager is not None and compiled is None:
        said = str(eager).partition("\n")[0][:200]
        if LIMIT_OF_EAGER.search(said):
            raise refusal("eager", said)
        text = f"only eager raises {type(eager).__name__} {said}"
        return Raised(text, f"eager: {explain(eager).rstrip()}\ncompiled: no error")
    return None
