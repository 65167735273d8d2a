"""A full disk is the machine's failure, however an adapter comes to hear of it."""

from __future__ import annotations

import errno
import io
import os
import subprocess
import tempfile
import unittest
from unittest import mock

from lockstep_adapter import Adapter, Case, Json, Settings, Tensor, Unavailable, Unsupported
from lockstep_adapter.server import Server

RUN = {"request": "run", "cases": [{"inputs": []}] * 2}


def caused_by(error: Exception, cause: Exception, link: str) -> Exception:
    setattr(error, link, cause)
    return error


class Failing(Adapter):
    def __init__(self, error: Exception, scratch: str) -> None:
        self.error, self.scratch = error, scratch

    def prepare(self, settings: Settings) -> None:
        raise self.error

    def run(self, case: Case, settings: Settings) -> list[Tensor]:
        raise self.error


class SpaceTest(unittest.TestCase):
    def server(self, error: Exception) -> Server:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        return Server(Failing(error, scratch.name), io.BytesIO(), io.BytesIO())

    def answer(self, error: Exception, request: Json = RUN) -> Json:
        return self.server(error).answer(request)

    def test_an_error_that_says_so(self) -> None:
        for error in [
            OSError(errno.ENOSPC, "kein Platz"),
            RuntimeError("C++ compile error\nfatal error: x.s: No space left on device\nstopped"),
            subprocess.CalledProcessError(1, "ptxas", stderr=b"fatal: Disk quota exceeded"),
            caused_by(RuntimeError("backend"), OSError(errno.EDQUOT, ""), "inner_exception"),
            caused_by(Unsupported("eager"), OSError(errno.ENOSPC, ""), "__context__"),
        ]:
            for request in (RUN, {"request": "prepare"}):
                with self.subTest(error=error, request=request):
                    self.assertIn("out of disk space", self.answer(error, request)["unavailable"])

    def test_a_failure_that_does_not_say_so_depends_on_the_disk(self) -> None:
        server = self.server(ImportError("kernel.so: file too short"))
        self.assertIn("file too short", server.answer(RUN)["results"][0]["error"])
        self.assertEqual(server.crash("SIGBUS"), {"crash": "SIGBUS"})
        with mock.patch.object(os, "posix_fallocate", side_effect=OSError(errno.ENOSPC, "full")):
            self.assertEqual([*server.answer(RUN)], ["unavailable"])
            self.assertEqual([*server.crash("SIGBUS")], ["unavailable"])

    def test_other_errors_stay_what_they_are(self) -> None:
        self.assertIn("error", self.answer(OSError(errno.EACCES, "denied"))["results"][0])
        self.assertEqual(self.answer(Unsupported("f8"))["results"][0], {"unsupported": "f8"})
        self.assertEqual(self.answer(Unavailable("no GPU")), {"unavailable": "no GPU"})
