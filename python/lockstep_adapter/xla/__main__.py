import os

from lockstep_adapter import serve

from .adapter import Xla

# Lockstep runs one adapter for each core, and they share a GPU.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
serve(Xla())
