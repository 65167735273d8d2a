"""Converts small exported programs, runs them on the reference, and compares with eager PyTorch.

The variable LOCKSTEP names the command.
"""

import contextlib
import copy
import io
import math
import os
import re
import subprocess
import sys
import tempfile
import unittest
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.export import Dim
from torch.utils import _pytree as pytree

from lockstep_adapter.pt2.__main__ import main

EXACT = {"rtol": 0, "atol": 0}


class Function(nn.Module):
    """`body` gets the module, which holds `members`, and then the inputs."""

    def __init__(self, body: Callable[..., Any], **members: Any) -> None:
        super().__init__()
        self.body = body
        for name, member in members.items():
            if type(member) is Tensor:
                self.register_buffer(name, member)
            else:
                setattr(self, name, member)

    def forward(self, *x: Any) -> Any:
        return self.body(self, *x)


class LlamaBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed, self.norm = nn.Embedding(20, 16), nn.RMSNorm(16)
        self.qkv, self.up, self.down = nn.Linear(16, 32), nn.Linear(16, 48), nn.Linear(24, 16)
        self.head = nn.Linear(16, 20, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("rates", 100 ** -torch.tensor([0, 0.5]), persistent=False)

    @torch.no_grad()
    def angles(self, length: int) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return torch.outer(torch.arange(length).float(), self.rates).repeat(1, 2)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        batch, length = tokens.shape
        x, angles = self.embed(tokens), self.angles(length)
        q, k, v = (
            self.qkv(self.norm(x)).view(batch, length, 8, 4).transpose(1, 2).split([4, 2, 2], 1)
        )
        q, k = (
            t * angles.cos() + torch.cat([-t[..., 2:], t[..., :2]], -1) * angles.sin()
            for t in (q, k)
        )
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        x = x + mixed.transpose(1, 2).reshape(batch, length, 16)
        gate, up = self.up(x).chunk(2, -1)
        logits = self.head(x + self.down(F.silu(gate) * up))
        return logits, F.cross_entropy(logits.flatten(0, 1), tokens.flatten())


def residual_network() -> nn.Module:
    def body(m: Any, x: Tensor) -> Tensor:
        x = m.stem(x)
        y = m.block(x)
        y += x
        return m.head(F.adaptive_avg_pool2d(y.relu_(), 1).flatten(1))

    stem = nn.Conv2d(3, 4, 5, 2, 2), nn.BatchNorm2d(4), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)
    block = nn.Conv2d(4, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4)
    model = Function(
        body, stem=nn.Sequential(*stem), block=nn.Sequential(*block), head=nn.Linear(4, 5)
    )
    model(torch.randn(4, 3, 12, 12) * 3 + 1)  # Moves the running statistics off their defaults.
    return model


def as_tensor(array: np.ndarray) -> Tensor:
    if array.dtype.kind == "V":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


class Pt2Test(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.model, self.case = self.folder / "m.pt2", self.folder / 'a "b".case'
        warnings.simplefilter("ignore")
        torch.set_num_threads(1)
        torch.manual_seed(0)

    def save(self, module: nn.Module, *inputs: Any, core: bool = False, **options: Any) -> None:
        program = torch.export.export(copy.deepcopy(module), copy.deepcopy(inputs), **options)
        torch.export.save(program.run_decompositions() if core else program, self.model)

    def convert(self, *flags: str, code: int = 0) -> str:
        with contextlib.redirect_stderr(io.StringIO()) as errors:
            actual = main([str(self.model), str(self.case), *flags])
        self.assertEqual(actual, code, errors.getvalue())
        return errors.getvalue()

    def run_case(self, also: tuple[str, ...] = (), **inputs: Tensor) -> list[Tensor]:
        """The case's outputs, and then the final values that `also` names."""
        case, out = self.folder / "run.case", Path(tempfile.mkdtemp(dir=self.folder))
        case.write_text(", ".join([self.case.read_text().rstrip(), *also]))
        command = [os.environ["LOCKSTEP"], "run", case, "--backend", "reference", "--out", out]
        for name, tensor in inputs.items():
            np.save(self.folder / f"{name}.npy", tensor.numpy())
            command += ["--input", f"{name}={self.folder / name}.npy"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        count = case.read_text().splitlines()[-1].count(",") + 1
        return [as_tensor(np.load(out / f"{i}.npy")) for i in range(count)]

    def assert_same(self, actual: list[Tensor], expected: Any, **tolerance: float) -> None:
        expected = [torch.as_tensor(x).detach() for x in pytree.tree_leaves(expected)]
        torch.testing.assert_close(actual, expected, equal_nan=True, **tolerance)

    def check(self, module: Any, *inputs: Tensor, core: bool = False, **tolerance: float) -> None:
        """Compares outputs, and what is left in the inputs and the buffers.

        The program is saved with other inputs, so that no value computed from them may be kept.
        """
        if not isinstance(module, nn.Module):
            function = module
            module = Function(lambda _, *x: function(*x))
        self.save(module, *(x.flip(0) if x.dim() else x for x in inputs), core=core)
        self.convert()
        names = re.findall(r"^input (\S+):", self.case.read_text(), re.MULTILINE)[: len(inputs)]
        buffers = dict(module.named_buffers())
        numpy_has = {n: x for n, x in zip(names, inputs) if x.dtype != torch.bfloat16}
        actual = self.run_case((*names, *buffers), **numpy_has)
        inputs = tuple(x if n in numpy_has else x.flip(0) for n, x in zip(names, inputs))
        self.assert_same(actual, [module(*inputs), inputs, list(buffers.values())], **tolerance)

    def assert_ops(self, present: str, absent: str = "") -> None:
        ops = set(re.findall(r" = (\w+)\(", self.case.read_text()))
        self.assertEqual(set(present.split()) - ops, set())
        self.assertEqual(set(absent.split()) & ops, set())

    def test_residual_network(self) -> None:
        for training, core in ((False, False), (True, False), (True, True)):
            with self.subTest(training=training, core=core):
                self.check(residual_network().train(training), torch.randn(2, 3, 12, 12), core=core)
                norm = "batch_norm_training" if training else "batch_norm"
                self.assert_ops(f"conv max_pool linear relu {norm}", "rsqrt matmul")

    def test_llama_block_with_dynamic_sizes(self) -> None:
        model, tokens = LlamaBlock(), torch.randint(20, (2, 5))
        self.save(model, tokens, dynamic_shapes=[{0: Dim("batch"), 1: Dim("length", max=9)}])
        self.convert()
        self.assert_same(self.run_case(), model(tokens))
        self.assert_ops("embedding rms_norm attention silu cross_entropy", "exp softmax")
        self.assertEqual(self.case.read_text().count(": f32[20, 16]"), 1, "tied weights")
        self.convert("--dim", "tokens.0=1", "--dim", "tokens.1=7")
        self.assert_same(self.run_case(), model(tokens[:1, [0, 1, 2, 3, 4, 0, 1]]))
        self.assertIn("to 9, not 10", self.convert("--dim", "tokens.1=10", code=2))
        self.assertRegex(self.convert("--dim", "n=3", code=2), r"'n'; it has tokens.0 \(s\d+ = 2\)")

    def test_complex_rotary_embedding(self) -> None:
        def body(m: Any, x: Tensor, angles: Tensor) -> Any:
            z = torch.view_as_complex(x.reshape(2, 3, -1, 2))
            turns = m.turns[1:4].view(1, 3, 2), torch.polar(torch.ones_like(angles), angles)
            return [torch.view_as_real(z * turn).flatten(2) for turn in turns]

        model, inputs = Function(body), (torch.randn(2, 3, 4), torch.randn(3, 2))
        model.turns = torch.randn(5, 2, dtype=torch.complex64)
        self.check(model, *inputs)

    def test_rewritten_ops(self) -> None:
        def body(x: Tensor, i: Tensor) -> Any:
            offsets, edges = torch.tensor([0, 1, 1]), torch.tensor([-1.0, 0, 1])
            bags = [F.embedding_bag(i, x, offsets, mode=mode) for mode in ("sum", "mean", "max")]
            bags += [F.embedding_bag(i, x, offsets, padding_idx=-1)]
            bags += [torch.linspace(4.7, 9, 6, dtype=torch.int32)]
            picks = x.masked_scatter(x > 0, x * 2), x.take(i), torch.bucketize(x, edges)
            return bags, picks, x.log2().fmax(x), x.exp2(), x.signbit(), torch.cdist(x, x + 1, 1)

        self.check(body, torch.randn(4, 3), torch.tensor([3, 0, 2, 2]))

    def test_derived_dimension(self) -> None:
        n, x, y = Dim("n"), torch.randn(3), torch.randn(6)
        model = Function(lambda _, x, y: (y[::2] + x, y.shape[0] + 1))
        self.save(model, x, y, dynamic_shapes={"x": ({0: n}, {0: 2 * n})})
        self.convert("--dim", "x_1.0=4")
        self.assert_same(self.run_case(), model(x[:2], y[:4]))
        self.assertIn("cannot be 5", self.convert("--dim", "x_1.0=5", code=2))
        self.assertIn("contradicts", self.convert("--dim=x_1.0=4", "--dim=x_0.0=3", code=2))

    def test_transformer_encoder(self) -> None:
        encoder = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True),
            2,
            enable_nested_tensor=False,
        )
        model = Function(lambda m, x, pad: m.encoder(x, src_key_padding_mask=pad), encoder=encoder)
        self.check(model.eval(), torch.randn(2, 3, 8), torch.tensor([[0, 0, 1], [0, 0, 0]]).bool())
        self.assert_ops("attention layer_norm gelu linear", "dropout erf")

    def test_recurrent_layers(self) -> None:
        lstm, gru = nn.LSTM(3, 4, 2, bidirectional=True), nn.GRU(3, 2, batch_first=True)
        model = Function(lambda m, x: (m.lstm(x), m.gru(x)), lstm=lstm, gru=gru)
        self.check(model, torch.randn(3, 2, 3))

    def test_promotion_and_scalars(self) -> None:
        def body(x: Tensor, n: Tensor, h: Tensor, b: Tensor) -> Any:
            mixed = n / 2, n * 0.5, n + x, h + x, n > 1.5, n // -2, n % -3, 2 - n, n.sum(), n**2
            flags = (n > 0) + (x > 0), (n > 0) * 3, ~(n > 0) & (x < 1), torch.where(x > 0, n, 0.5)
            narrow = h * 0.1, h / 3, h + 0.1, b * 0.1, b + 0.1, b * x[0], b.float(), x.to(b.dtype)
            return mixed, flags, narrow, x // 0.1, n.clamp(max=2), x.masked_fill(n < 0, -math.inf)

        x = torch.tensor([1, -0.0, 2.5, -3.75, 0.3, 7])
        n = torch.tensor([-7, 0, 1, 2, 5, 100], dtype=torch.int32)
        self.check(body, x, n, torch.randn(6).half(), torch.randn(6).bfloat16(), **EXACT)

    def test_writes_reach_views_and_nothing_else(self) -> None:
        def body(m: Any, x: Tensor, y: Tensor) -> Any:
            copied, view, head = x.t().reshape(-1), x.view(-1), x.split(2)[0]
            x[1] += 1
            head.mul_(y[0])
            copied.sub_(5)
            x.diagonal().clamp_(min=0)
            z = torch.zeros(3, 4)
            z[:, 1::2] = y[:, None][:3]
            z[z > 0.5] = 9
            z.unsqueeze_(0).detach().neg_()
            m.cache.index_copy_(0, torch.tensor([2, 0]), x[:2])
            m.steps += 1
            return copied, view, z, m.cache * m.steps

        for core in (False, True):
            with self.subTest(core=core):
                model = Function(body, cache=torch.randn(3, 4), steps=torch.tensor(2))
                self.check(model, torch.randn(3, 4), torch.randn(4), core=core, **EXACT)

    def test_indexing(self) -> None:
        def body(x: Tensor, i: Tensor) -> Any:
            mask, j = torch.tensor([True, False, True]), i % 3
            read = x[i], x[:, i, i], x[i, :, i[:, None]], x[mask], x[-1, ..., None, 1:9:2]
            put = x.index_put((i, i), x[0, 0], accumulate=True), x.index_add(1, j, x[:, :3])
            k = j.reshape(1, 3, 1)
            spread = x.gather(2, k), x.scatter(2, k, 1.5), x.scatter_reduce(0, k, x, "amax")
            order = *x.sort(1), *x.topk(2), *x.max(0), x.argmin(), F.one_hot(j, 4), x.roll(1, 2)
            return read, put, spread, order, x.as_strided((2, 2), (7, 3), 1), x.unfold(2, 2, 2)

        self.check(body, torch.randn(3, 4, 5), torch.tensor([2, -1, 0]), **EXACT)

    def test_windows(self) -> None:
        def body(x: Tensor, w: Tensor) -> Any:
            return (
                F.conv2d(x[0], w, padding="same", groups=2),
                F.conv_transpose2d(x, w, stride=2, padding=1, output_padding=1),
                F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
                F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
                F.adaptive_avg_pool2d(x, (4, 3)),
                F.interpolate(x, scale_factor=2),
                F.interpolate(x, size=(4, 9), mode="bilinear"),
                F.interpolate(x, scale_factor=1.3, mode="bilinear"),
                [F.pad(x, (1, 2, 0, 1), mode) for mode in ("reflect", "replicate", "circular")],
                F.group_norm(x, 2),
            )

        self.check(body, torch.randn(2, 4, 6, 7), torch.randn(4, 2, 2, 3))
        self.assert_ops("conv conv_transpose max_pool avg_pool resize pad_border group_norm")

    def test_reductions_losses_and_masks(self) -> None:
        def body(x: Tensor, y: Tensor) -> Any:
            nothing_for_row_0 = (y @ y.T > -9).tril(-1)
            return (
                (x.var(0), x.std(correction=0), x.logsumexp(1), x.cumsum(0), x.cumprod(1)),
                (F.normalize(x), torch.einsum("ij,kj->ik", x, y), x.softmax(0), x[0] @ y.T),
                (F.mse_loss(x, y), F.binary_cross_entropy_with_logits(x, y), F.huber_loss(x, y)),
                F.scaled_dot_product_attention(x, y, y, nothing_for_row_0),
                torch.cond(x[0, 0] > x[2, 0], torch.sin, torch.cos, (y,)),
            )

        self.check(body, torch.randn(3, 5), torch.rand(3, 5))
        self.assert_ops("var logsumexp einsum softmax mse_loss bce_with_logits attention")

    def test_dropout_in_training(self) -> None:
        model = Function(lambda m, x: (m.drop(x), m.drop(x)), drop=nn.Dropout(0.75))
        for core in (False, True):
            self.save(model, torch.ones(4000), core=core)
            self.convert()
            first, second = self.run_case()
            self.assertEqual(first.unique().tolist(), [0, 4])
            self.assertAlmostEqual(first.mean().item(), 1, delta=0.15)
            self.assertFalse(first.equal(second))
            self.assertFalse(first.equal(self.run_case(seed=torch.tensor(1))[0]))

    def test_values_keep_their_bits(self) -> None:
        every = torch.arange(-(2**15), 2**15).short()
        edges = torch.tensor([-0.0, 1e-45, 0.1, math.inf, 3.4e38])
        inputs = (
            every.view(torch.bfloat16),
            every.clone().view(torch.float16),
            edges,
            edges.bfloat16(),
        )
        inputs += torch.tensor([-(2**63), 2**63 - 1]), torch.randn(2, 300).double().t()
        self.save(Function(lambda _, *x: x), *inputs)
        self.convert()
        self.assertIn("f64[300, 2] strides=[1, 300] = file(", self.case.read_text())
        actual = [x.contiguous().view(torch.uint8) for x in self.run_case()]
        self.assert_same(actual, [x.contiguous().view(torch.uint8) for x in inputs])

    def test_names_stay_data(self) -> None:
        names = ['w"\n) = \\ # é', "inf", "return"]
        a, b, c = (torch.randn(2) for _ in names)
        model = Function(lambda m, x: [x * m.a, x * m.b, x * m.c], a=a, b=b, c=c)
        program = torch.export.export(model, (torch.ones(2),))
        for spec, name in zip(program.graph_signature.input_specs, names):
            program.state_dict[name] = program.state_dict.pop(spec.target)
            spec.target = name
        torch.export.save(program, self.model)
        self.convert()
        self.assert_same(self.run_case(), [a, b, c], **EXACT)

    def test_program_without_examples(self) -> None:
        program = torch.export.export(Function(lambda _, x: x + 1), (torch.ones(2),))
        program.example_inputs = None
        torch.export.save(program, self.model)
        self.convert()
        self.assertIn("input x_0: f32[2]\n", self.case.read_text())
        self.assert_same(self.run_case(x_0=torch.tensor([3.0, 4])), torch.tensor([4.0, 5]))

    def test_unsupported_ops_are_all_named(self) -> None:
        def body(_: Any, x: Tensor) -> Any:
            windows = x.unfold(0, 2, 1)
            x += 1
            return x.lgamma().lgamma() + x.digamma(), x.nonzero().sum(), windows.sin()

        self.save(Function(body), torch.rand(4))
        errors = self.convert(code=2).splitlines()[1:]
        self.assertEqual(
            [line.partition(":")[0].strip() for line in errors],
            [
                "aten.digamma.default (1 use)",
                "aten.lgamma.default (2 uses)",
                "aten.nonzero.default (1 use)",
                "aten.sin.default (1 use)",
            ],
        )
        self.assertIn("source was written since", errors[-1])
        self.assertFalse(self.case.exists())

    def test_damaged_files(self) -> None:
        self.assertIn("No such file", self.convert(code=2))
        weight = torch.full([64], 1.5)
        self.save(Function(lambda m, x: (x * m.w).sin(), w=weight), torch.ones(64))
        whole = self.model.read_bytes()
        with zipfile.ZipFile(self.model) as archive:
            entries = {name: archive.read(name) for name in archive.namelist()}
        flipped = whole.replace(weight.numpy().tobytes(), (-weight).numpy().tobytes())
        for damaged in (b"", whole[: len(whole) // 2], flipped):
            self.model.write_bytes(damaged)
            self.assertIn("damaged", self.convert(code=2))
        for old, new, message in (
            (b"aten.sin.", b"acme.blend.", "acme.blend.default (1 use): PyTorch"),
            (b'"graph_module"', b'"other"', "cannot load it"),
        ):
            with zipfile.ZipFile(self.model, "w") as archive:
                for name, data in entries.items():
                    archive.writestr(name, data.replace(old, new))
            self.assertIn(message, self.convert(code=2))
        torch.save({"w": weight}, self.model)
        self.assertIn("holds no exported program", self.convert(code=2))

    def test_missing_torch(self) -> None:
        # Without site-packages, Python has neither torch nor numpy.
        command = [sys.executable, "-BSE", "-m", "lockstep_adapter.pt2", self.model, self.case]
        done = subprocess.run(
            command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, 3, done.stderr)
        self.assertIn("cannot import torch", done.stderr)
