import os

from lockstep_adapter import serve

from .adapter import Inductor

# Threads would not survive a fork, and Lockstep runs one adapter for each core.
for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS"):
    os.environ[name] = "1"
serve(Inductor())
