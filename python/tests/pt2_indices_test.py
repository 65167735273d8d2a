"""A converted program refuses exactly the indices that eager PyTorch refuses.

The variable LOCKSTEP names the command.
"""

import os
import subprocess
import tempfile
import unittest
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lockstep_adapter.pt2.__main__ import main

# Each takes x: f32[3, 4] and i: i64[3].
Program = Callable[[Tensor, Tensor], Tensor]


def written(x: Tensor, i: Tensor) -> Tensor:
    y = x.clone()
    y[:, i[2:]] = 7.0
    return y


def shifted_in_place(x: Tensor, i: Tensor) -> Tensor:
    j = i.clone()
    j[2:] -= 1
    y = x[j]
    j += 100
    return y


def unused(x: Tensor, i: Tensor) -> Tensor:
    x.index_select(0, i)
    return x + 1


def guarded(x: Tensor, i: Tensor) -> Tensor:
    return torch.cond(i.max() < 5, lambda x, i: x[i], lambda x, i: x + 1, (x, i))


PROGRAMS: dict[str, Program] = {
    "index": lambda x, i: x[i],
    "second index": lambda x, i: x[i * 0, i],
    "first index": lambda x, i: x[i, i * 0],
    "index_put_": written,
    "index_put": lambda x, i: x.index_put((i, i), x[0, :3], accumulate=True),
    "gather": lambda x, i: x.gather(1, i[:, None]),
    "index_select": lambda x, i: x.index_select(-1, i.int()),
    "embedding": lambda x, i: F.embedding(i, x),
    "embedding_bag": lambda x, i: F.embedding_bag(i[None], x),
    "scatter": lambda x, i: x.scatter(1, i[:, None], 2.0),
    "scatter_add_": lambda x, i: x.clone().scatter_add_(1, i[:, None], x),
    "scatter_reduce": lambda x, i: x.scatter_reduce(1, i[:, None], x, "amax"),
    "index_add": lambda x, i: x.index_add(0, i, x),
    "index_copy": lambda x, i: x.index_copy(0, i[2:], x[:1]),
    "index_fill": lambda x, i: x.index_fill(1, i, 2.0),
    "take": lambda x, i: x[0].take(i),
    "take_along_dim": lambda x, i: x.take_along_dim(i[:, None], 1),
    "one_hot": lambda x, i: F.one_hot(i, 4) + x,
    "cross_entropy": lambda x, i: F.cross_entropy(x, i, ignore_index=5),
    "smoothed": lambda x, i: F.cross_entropy(x, i, label_smoothing=0.1, ignore_index=-1),
    "nll_loss": lambda x, i: F.nll_loss(x[0], i[2]),
    "multi_margin_loss": lambda x, i: F.multi_margin_loss(x, i),
    "max_unpool": lambda x, i: F.max_unpool1d(x[None, :1, :2], i[None, None, 1:] * 1, 2),
    "in place": shifted_in_place,
    "unused": unused,
    "cond": guarded,
}


class Module(torch.nn.Module):
    def __init__(self, program: Program) -> None:
        super().__init__()
        self.program = program

    def forward(self, x: Tensor, i: Tensor) -> Tensor:
        return self.program(x, i)


class IndicesTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.x = torch.arange(12.0).reshape(3, 4)
        warnings.simplefilter("ignore")
        torch.set_num_threads(1)

    def convert(self, program: Program, core: bool = False) -> None:
        exported = torch.export.export(Module(program), (self.x, torch.tensor([0, 1, 2])))
        torch.export.save(
            exported.run_decompositions() if core else exported, self.folder / "m.pt2"
        )
        self.assertEqual(main([str(self.folder / "m.pt2"), str(self.folder / "m.case")]), 0)

    def lockstep(self, command: str, i: Tensor, *flags: str) -> subprocess.CompletedProcess[str]:
        np.save(self.folder / "i.npy", i.numpy())
        words = [os.environ["LOCKSTEP"], command, "m.case", "--input", "i=i.npy", *flags]
        return subprocess.run(words, cwd=self.folder, capture_output=True, text=True, check=False)

    def compare(self, program: Program, last: int) -> None:
        i = torch.tensor([0, 1, last])
        done = self.lockstep("run", i, "--backend", "sim", "--out", f"out{last}")
        try:
            expected = program(self.x, i)
        except (IndexError, RuntimeError):
            self.assertEqual(done.returncode, 2, done.stdout)
            self.assertRegex(done.stderr, r"'aten\.\S+' node '\w+': the index .* out of range")
        else:
            self.assertEqual(done.returncode, 0, done.stderr)
            actual = torch.from_numpy(np.load(self.folder / f"out{last}/0.npy"))
            torch.testing.assert_close(actual, expected)

    def test_each_op_accepts_what_eager_does(self) -> None:
        for name, program in PROGRAMS.items():
            with self.subTest(name):
                self.convert(program)
                for last in range(-5, 6):
                    with self.subTest(name, index=last):
                        self.compare(program, last)

    def test_a_decomposed_program_is_checked_too(self) -> None:
        for name in ("embedding", "cross_entropy", "second index"):
            self.convert(PROGRAMS[name], core=True)
            for last in (2, 4, 5):
                with self.subTest(name, index=last):
                    self.compare(PROGRAMS[name], last)

    def test_check_names_the_node(self) -> None:
        self.convert(PROGRAMS["embedding"])
        done = self.lockstep("check", torch.tensor([0, 3, 0]))
        self.assertEqual(done.returncode, 2)
        self.assertIn("node 'embedding': the index 3 at [1] is out of range", done.stderr)
