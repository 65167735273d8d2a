import os

from lockstep_adapter import serve

from .adapter import OnnxRuntime

# Threads would not survive a fork, and Lockstep runs one adapter for each core.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
serve(OnnxRuntime())
