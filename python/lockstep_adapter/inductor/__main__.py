import os

from lockstep_adapter import serve

from .adapter import Inductor
from .environment import ONE_THREAD

os.environ.update(ONE_THREAD)
serve(Inductor())
