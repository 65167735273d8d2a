"""The parts that the scripts of all targets share."""

from .messages import NUMPY_DTYPES, Json

SHOWN_ELEMENTS = 16


def comment(text: str) -> list[str]:
    """Lines that stay comments whatever the text holds."""
    return ["# " + ascii(line)[1:-1] for line in text.splitlines()]


def preload_lines(paths: list[str]) -> list[str]:
    """Runs the files as the server does, and gathers what they define in `preloaded`."""
    lines = [
        "import os, runpy, sys",
        "preloaded = {}",
        f"for path in {paths!a}:",
        "    sys.path.insert(0, os.path.dirname(path))",
        '    preloaded |= runpy.run_path(path, run_name="preloaded")',
    ]
    return lines * bool(paths)


def verdict_lines(mismatch: Json, has_expected: bool) -> list[str]:
    """Ends a script whose `actual`, and `expected` if it has one, are NumPy or torch tensors."""
    element, tolerance = int(mismatch["element"]), float(mismatch["tolerance"])
    baseline = mismatch["baseline"]
    # A tensor prints itself with too few digits to tell two apart.
    first = max(0, element - SHOWN_ELEMENTS // 2) if element >= SHOWN_ELEMENTS else 0
    shown = f".reshape(-1)[{first}:{first + SHOWN_ELEMENTS}].tolist()"
    lines = [
        f'print("{side + ",":9} of shape", list({side}.shape), "from element {first}:", {side}{shown})'
        for side in ["expected"] * has_expected + ["actual"]
    ]
    if "dtype" in mismatch:
        name = NUMPY_DTYPES.get(mismatch["dtype"], "bfloat16")
        wanted = (name, [int(size) for size in mismatch["shape"]])
        lines.append('got = str(actual.dtype).removeprefix("torch."), list(actual.shape)')
        return [
            *lines,
            f'print("expected", {wanted}, "got", got)',
            f"raise SystemExit(got != {wanted})",
        ]
    pick = f".reshape(-1)[{element}].item()"
    if has_expected:
        lines.append(f"want, got = expected{pick}, actual{pick}")
    elif baseline in ("true", "false"):
        lines.append(f"want, got = {baseline.title()}, actual{pick}")
    else:
        lines.append(f"got = actual{pick}")
        lines.append(f"want = type(got)({baseline!a})")
    note = f" (float64 baseline: {baseline})" if baseline and has_expected else ""
    lines.append(f'print("element {element}: expected", want, "got", got, {note.strip()!a})')
    same = f"abs(got - want) <= {tolerance!r}" if tolerance else "repr(got) == repr(want)"
    # One element of uninitialised memory can be right by chance.
    if has_expected and mismatch["all_exact"]:
        lines += [
            "pairs = enumerate(zip(expected.reshape(-1).tolist(), actual.reshape(-1).tolist()))",
            "wrong = [(i, a, b) for i, (a, b) in pairs if repr(a) != repr(b)]",
            'print(len(wrong), "elements differ; (element, expected, actual):", wrong[:4])',
        ]
        same = "actual.shape == expected.shape and not wrong"
    return [*lines, f"raise SystemExit(0 if {same} else 1)"]
