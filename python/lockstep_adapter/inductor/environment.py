"""What must be in place before torch is imported, in the adapter and in a script alike."""

import os

# Threads would not survive a fork, and Lockstep runs one adapter for each core.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}

# In conda-forge's build, Inductor's probe for vector instructions cannot find Sleef, and Inductor
# then emits scalar code without a word.
FIND_SLEEF = """\
import ctypes, os, sys
if os.path.exists(sleef := sys.prefix + "/lib/libsleef.so.3"):  # For vector code under conda.
    ctypes.CDLL(sleef, ctypes.RTLD_GLOBAL)
    os.environ["LD_PRELOAD"] = f"{os.environ.get('LD_PRELOAD', '')} {sleef}".strip()"""


def job() -> str:
    """The same for an adapter and for the one that replaces it, and for no other."""
    return os.environ.get("LOCKSTEP_JOB", str(os.getppid()))
