#!/usr/bin/env bash
# Drives the real torch, in the Python that TARGET_PYTHON names. ci/targets sets that up.
source tools/testing.sh

inductor=(--target inductor --python "${TARGET_PYTHON:?run ci/targets}")

test_a_planted_pass_is_found_named_and_reduced() {
  exits 1 lockstep fuzz "${inductor[@]}" --preload "$root/harness/adapters/testdata/bad_pass.py" \
    --oracle reference --ops maximum,exp,sum,mul --dtypes f32 --nodes 6 --cases 6 --jobs 1 --out run
  says '^wrong value \(oracle reference, 1 op'
  says 'culprit: +post_grad_passes/post_grad_custom_post_pass'
  says ' 1 finding'
  grep -q 'The script exits with 1' run/findings/*.issue.md
  grep -q 'torch.maximum' run/findings/*.repro.py
  exits 2 lockstep check run "${inductor[@]}"
  says 'found with --preload .*bad_pass.py'
}

test_a_batch_with_writes_and_gradients_agrees_with_eager() {
  # A defect of torch's own: written_input_gradient in docs/defects.md.
  printf 'lockstep suppressions 1\nsignature="error*needed for gradient computation*"\n' >known
  exits 0 lockstep fuzz "${inductor[@]}" --oracle reference --dtypes f32,i64 --nodes 5 --cases 12 \
    --ops tanh,sum,matmul,permute,mul_,backward --jobs 1 --no-triage --suppress known --json
  says '"oracle/reference": (9|1[0-2])'
  says '"training"'
}

test_an_error_that_needs_a_batch_is_kept() {
  cat >fussy.py <<'END'
def backend(graph, inputs):
    assert len(graph.graph.output_node().args[0]) == 1, "too many outputs"
    return graph.forward
END
  exits 1 lockstep fuzz "${inductor[@]}" --preload fussy.py --oracle reference --ops exp --dtypes f32 \
    --nodes 1 --cases 2 --jobs 1
  says '^error.*too many outputs'
  says 'batch: +compiled together with 1 other graph'
}

test_draws_agree_with_eager() {
  exits 0 lockstep fuzz "${inductor[@]}" --oracle reference --ops rand,randn,dropout --dtypes f32,i64 \
    --nodes 3 --cases 2 --jobs 1 --no-triage --json
  says '"oracle/reference": 2'
}

# The first product can sink past the next two.
products() {
  cat <<END
lockstep 1
input x: f32[2,2] $1 = [1, 2, 3, 4]
input y: f32[2,2] = [0, 1, 1, 2]
a = matmul(x, y)
b = matmul(y, x)
c = matmul(b, y)
d = matmul(c, a)
$2
return d
END
}

test_a_training_graph_passes_reorder_only_if_it_was_reordered() {
  products grad 'backward(d)' >train.case
  mkdir tmp
  export TMPDIR=$PWD/tmp XDG_CACHE_HOME=$PWD/cache
  exits 2 lockstep check train.case "${inductor[@]}" --oracle reorder
  says 'no effect: this torch does not reorder training graphs'
  exits 0 lockstep check train.case "${inductor[@]}" --oracle reorder \
    --preload "$root/harness/adapters/testdata/reorder_in_training.py"
  [[ -z $(ls -A tmp) ]]
  [[ $(stat -c %a cache/lockstep/inductor) == 700 ]]
}

# Only one of the two products can be fused with its factor, which it then reads unrounded. The
# order of the ops decides which.
test_reordering_that_changes_a_rounding_is_seen() {
  cat >a.case <<'END'
lockstep 1
input x: f16[2,2] = [0.3, 1.7, -0.9, 2.2]
input y: f16[2,2] = [1.1, -0.4, 0.6, 2.9]
input w: f16[2,2] = [0.7, -1.3, 1.9, 0.2]
a = sin(x)
b = cos(y)
m = matmul(a, w)
n = matmul(b, w)
c = mul(a, n)
d = mul(b, m)
return d, c
END
  exits 1 lockstep check a.case "${inductor[@]}" --oracle reorder
  says 'bits changed within rounding'
}

test_a_fault_of_reordering_is_blamed_on_it() {
  products '' '' >a.case
  cat >swap.py <<'END'
import torch
from torch._inductor.fx_passes import post_grad

def reorder(graph, usual=post_grad.reorder_for_locality):
    usual(graph)
    last = graph.find_nodes(op="call_function", target=torch.ops.aten.mm.default)[-1]
    last.args = last.args[::-1]

post_grad.reorder_for_locality = reorder
END
  exits 0 lockstep bisect a.case "${inductor[@]}" --oracle reorder --preload swap.py
  says '^culprit: post_grad_passes/reorder_for_locality'
}

# torch 2.13 tiles this sum in two dimensions, and its tail writes past the result.
test_a_write_past_a_buffer_is_blamed() {
  cat >a.case <<'END'
lockstep 1
input a: f32[19,3,24]
input c: f32[19,3,24]
input b: f32[24,19]
s = add(a, c)
t = permute(s, perm=[1,0,2])
u = permute(b, perm=[1,0])
p = mul(t, u)
y = sum(p, axes=[2])
return y
END
  exits 0 lockstep bisect a.case "${inductor[@]}" --oracle reference
  says '^culprit: codegen/cpp.simdlen'
}

test_an_exported_program_converts() {
  "$TARGET_PYTHON" -c 'import torch
torch.export.save(torch.export.export(torch.nn.Linear(3, 2), (torch.ones(4, 3),)), "m.pt2")'
  exits 0 lockstep convert m.pt2 -o m.case --python "$TARGET_PYTHON"
  grep -q ' = linear(' m.case
  exits 0 lockstep check m.case --oracle reference
}

run_tests
