"""The command: `python -m lockstep_adapter.pt2 MODEL.pt2 OUT.case [--dim NAME=N]...`.

Exits with 0 when done, 2 for a file that cannot be converted, and 3 if the machine is at fault.
"""

import argparse
import importlib
import sys
import warnings
from pathlib import Path

from lockstep_adapter.server import missing

from .errors import BadInput, dimension, first_line


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="lockstep_adapter.pt2", description=__doc__)
    parser.add_argument("model", metavar="MODEL.pt2", type=Path)
    parser.add_argument("case", metavar="OUT.case", type=Path)
    parser.add_argument("--dim", metavar="NAME=N", type=dimension, action="append", default=[])
    arguments = parser.parse_args(argv)

    for package in ("torch", "numpy"):
        try:
            importlib.import_module(package)
        except (ImportError, OSError) as error:
            print(missing(ImportError(first_line(error), name=package), package), file=sys.stderr)
            return 3
    from .archive import load
    from .program import translate
    from .writer import write

    try:
        write(translate(load(arguments.model), arguments.dim), arguments.case)
    except BadInput as error:
        print(f"{arguments.model}: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"cannot write {arguments.case}: {error.strerror or error}", file=sys.stderr)
        return 3
    return 0


if __name__ == "__main__":
    # PyTorch's warnings are about its own internals, and would bury the one message that matters.
    warnings.simplefilter("ignore")
    sys.exit(main(sys.argv[1:]))
