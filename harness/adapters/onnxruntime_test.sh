#!/usr/bin/env bash
# Drives the real ONNX Runtime 1.26, in the Python that TARGET_PYTHON names. ci/targets sets that up.
source tools/testing.sh

ort=(--target onnxruntime --python "${TARGET_PYTHON:?run ci/targets}")

test_it_conforms() {
  exits 0 lockstep doctor "${ort[@]}"
}

test_it_runs_from_the_archive() {
  tar xf "$root/tools/lockstep.tar.gz"
  exits 0 env -i PATH=/usr/bin:/bin lockstep/bin/lockstep fuzz "${ort[@]}" --ops add,exp --dtypes f32 --cases 20
}

test_fuzzing_finds_a_pair_of_optimisers() {
  exits 1 lockstep fuzz "${ort[@]}" --ops permute,matmul,add --dtypes f32 --cases 2000 --out run
  says 'culprit: +graph_optimizers/MatMulAddFusion'
  says 'culprit: +graph_optimizers/GemmTransposeFusion'
  says '^wrong value \(oracle optimizer, 3 ops'
  local replay
  replay=$(grep -m1 'replay:' <<<"$output")
  exits 1 bash -c "${replay#*replay:}"
  exits 1 lockstep report run
  exits 0 grep -q 'GemmTransposeFusion' run/report.html
  for script in run/findings/*.repro.py; do exits 1 "$TARGET_PYTHON" "$script"; done
}

test_any_op_of_onnx_is_generated() {
  local run=(lockstep fuzz "${ort[@]}" --dtypes f32 --cases 60 --no-triage)
  exits 0 "${run[@]}" --ops onnx::Mish,onnx::SpaceToDepth,onnx::Hardmax --verbose
  says 'onnx::Mish' && says 'onnx::SpaceToDepth' && says 'onnx::Hardmax'
  exits 2 "${run[@]}" --ops onnx::Mush && says "did you mean 'Mish'"
}

test_a_crash_is_a_finding_and_names_stay_data() {
  cat >bad.case <<'END'
lockstep 1
input "x\"\nopen('pwned', 'w')#": i32[2] = [-2147483648, 1]
input y: i32[2] = [-1, 1]
q = div("x\"\nopen('pwned', 'w')#", y)
r = add(q, y)
return r
END
  exits 0 lockstep reduce bad.case "${ort[@]}" -o small.case
  says '^2 ops to 1 '
  says 'culprit: kernels/mandatory'
  grep -q 'crash: SIGFPE' small.case
  exits 136 "$TARGET_PYTHON" small.repro.py
  [[ ! -e pwned ]]
}

test_a_model_with_ops_that_lockstep_lacks_reduces() {
  "$TARGET_PYTHON" -c 'import onnx
onnx.save(onnx.shape_inference.infer_shapes(onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 20]>
g (float[3,3,3,3] m, float[3,3] b, float[3,3] c) => (float[3,3] y) {
  a = Det(m)
  t = Transpose<perm=[0,1]>(a)
  p = MatMul(t, b)
  s = Add(p, c)
  y = Tanh(s)
}""")), "m.onnx")'
  exits 1 lockstep check m.onnx "${ort[@]}"
  exits 0 lockstep bisect m.onnx "${ort[@]}"
  says '^culprit: graph_optimizers/MatMulAddFusion'
  says 'only with: +graph_optimizers/GemmTransposeFusion'
  exits 0 lockstep reduce m.onnx "${ort[@]}" -o small.onnx
  says '^5 ops to 3 '
  exits 1 lockstep check small.onnx "${ort[@]}"
}

# Two optimisers each take these means, which drop their axis, for those of a norm.
test_an_optimiser_that_stands_in_for_another_is_named() {
  "$TARGET_PYTHON" -c 'import onnx
onnx.save(onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 17]>
g (float[3,3] x) => (float[3,3] y) <float two = {2}, float e = {0.01}, float[3] w = {1,2,3}, float[3] b = {3,1,2}> {
  m = ReduceMean<axes=[-1], keepdims=0>(x)
  d = Sub(x, m)
  p = Pow(d, two)
  v = ReduceMean<axes=[-1], keepdims=0>(p)
  s = Add(v, e)
  r = Sqrt(s)
  n = Div(d, r)
  z = Mul(n, w)
  y = Add(z, b)
}"""), "m.onnx")'
  exits 0 lockstep bisect m.onnx "${ort[@]}"
  says '^culprit: graph_optimizers/LayerNormFusionL1'
  says '^culprit: graph_optimizers/SimplifiedLayerNormFusion'
  exits 0 lockstep check m.onnx "${ort[@]}" --set "$(grep -m1 -oP 'workaround: --set \K.*' <<<"$output")"
}

test_a_setting_without_effect_is_no_pass() {
  printf 'lockstep 1\ninput x: f32[2] = [1, 2]\ny = exp(x)\nreturn y\n' >a.case
  exits 2 lockstep check a.case "${ort[@]}" --set disable=MatmulAddFusion
  says "did you mean 'MatMulAddFusion'"
  exits 0 lockstep check a.case "${ort[@]}" --set disable=$'MatMulAddFusion\r'
  exits 2 lockstep check a.case "${ort[@]}" --set level=none --oracle optimizer
  says 'no effect: both sides have the same settings'
  exits 2 lockstep check a.case "${ort[@]}" --set level=none --oracle optimizer,reference
  exits 0 lockstep check a.case "${ort[@]}" --set level=none
  says 'the oracle optimizer skipped it: no effect'
  exits 2 lockstep check a.case "${ort[@]}" --backend cuda
}

# Each documented defect still shows in its version.
test_the_listed_defects_replay() {
  for case in "$root"/golden/defects/onnxruntime/*.case; do
    exits 1 lockstep check "$case" "${ort[@]}"
  done
}

run_tests
