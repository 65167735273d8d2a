"""The ways in which faulty_backend.py and faulty_runtime.py go wrong, chosen by $FAULT."""

import os
import time
from typing import Any


def spoil(result: Any) -> Any:
    """Takes a NumPy or a torch tensor."""
    fault = os.environ.get("FAULT")
    if fault == "error":
        raise RuntimeError("the planted error")
    if fault == "crash":
        os.abort()
    if fault == "hang":
        print("hanging", flush=True)
        time.sleep(3600)
    if fault == "type":
        return result[:1]
    if fault == "last_digit":
        return result * (1 + 2**-23)
    if fault == "sign":
        return result * -1
    return result * 2 if fault == "value" else result
