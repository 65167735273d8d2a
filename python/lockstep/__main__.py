"""The command `lockstep` of the wheel, which tests the packages of the Python that installed it."""

import os
import shutil
import signal
import sys
from typing import NoReturn

from .command import BINARY


def main() -> NoReturn:
    os.environ.setdefault("LOCKSTEP_PYTHON", sys.executable)
    # Python ignores these, and every program that the command starts would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    # The commands that it prints begin with this.
    name = "lockstep" if shutil.which("lockstep") == sys.argv[0] else shutil.which(sys.argv[0])
    os.execv(BINARY, [name or str(BINARY), *sys.argv[1:]])


if __name__ == "__main__":
    main()
