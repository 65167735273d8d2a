#!/usr/bin/env bash
# The judge on the real targets, in the Python that TARGET_PYTHON names. ci/targets sets that up.
source tools/testing.sh

ort=(--target onnxruntime --python "${TARGET_PYTHON:?run ci/targets}")
inductor=(--target inductor --python "$TARGET_PYTHON" --oracle reference)
planted=(--preload "$root/tools/bench/planted.py")

# deep DTYPE: eight wide layers.
deep() {
  echo "lockstep 1"
  echo "input h0: $1[8,256]"
  for i in {0..7}; do
    printf 'input w%d: %s[256,256]\nm%d = matmul(h%d, w%d)\nh%d = relu(m%d)\n' "$i" "$1" "$i" "$i" "$i" $((i + 1)) "$i"
  done
  echo "return h8"
}

onnx_model() {
  "$TARGET_PYTHON" -c 'import onnx, sys
model = onnx.parser.parse_model("<ir_version: 9, opset_import: [\"\" : 17]>" + sys.argv[2])
onnx.save(onnx.shape_inference.infer_shapes(model), sys.argv[1])' "$@"
}

test_planted_faults_in_a_deep_model_are_caught() {
  deep f32 >m.case
  exits 0 lockstep check m.case "${ort[@]}" --json
  says '"judged": ?1'
  for fault in zeros constant gain inner0; do
    FAULT=$fault FAULT_LOG=effect exits 1 lockstep check m.case "${ort[@]}" "${planted[@]}"
    says 'wrong value'
  done
}

test_a_half_precision_model_is_also_checked_in_f32() {
  deep f16 >m.case
  cat >tiny_gain.py <<'END'
import onnxruntime

run = onnxruntime.InferenceSession.run
onnxruntime.InferenceSession.run = lambda *arguments: [y * 1.0002 for y in run(*arguments)]
END
  exits 0 lockstep check m.case "${ort[@]}"
  exits 1 lockstep check m.case "${ort[@]}" --preload tiny_gain.py --oracle reference
  says 'with f32 in place of half precision'
}

# ONNX Runtime 1.26 counts the part of a window that hangs over the padding, optimised or not.
test_a_node_is_judged_as_it_is_written() {
  onnx_model m.onnx 'g (float[1,1,5,5] x) => (float[?] y) {
    p = AveragePool<kernel_shape=[3,3], strides=[3,3], ceil_mode=1, count_include_pad=1>(x)
    sizes = Shape(p)
    count = ReduceProd(sizes)
    y = Reshape(p, count) }'
  exits 1 lockstep check m.onnx "${ort[@]}"
  says 'wrong value \(oracle unoptimized'
}

test_a_model_keeps_the_nodes_that_compute_its_shapes() {
  onnx_model m.onnx 'g (float[2,3] x) => (float[2,3] y) {
    sizes = Shape(x)
    e = Exp(x)
    y = Reshape(e, sizes) }'
  cat >spoil.py <<'END'
import onnx, onnxruntime

class Session(onnxruntime.InferenceSession):
    def __init__(self, model, options, **more):
        nodes = (onnx.load if isinstance(model, str) else onnx.load_from_string)(model).graph.node
        optimises = options.graph_optimization_level.name != "ORT_DISABLE_ALL"
        self.gain = 2 if optimises and any(node.op_type == "Shape" for node in nodes) else 1
        super().__init__(model, options, **more)

    def run(self, *more):
        return [y * self.gain for y in super().run(*more)]

onnxruntime.InferenceSession = Session
END
  exits 0 lockstep check m.onnx "${ort[@]}"
  exits 1 lockstep check m.onnx "${ort[@]}" --preload spoil.py && says 'wrong value'
  exits 0 lockstep bisect m.onnx "${ort[@]}" --preload spoil.py && says 'graph_optimizers'
  exits 2 lockstep reduce m.onnx "${ort[@]}" --preload spoil.py -o small.case && says 'would fold'
}

test_a_model_with_an_op_that_lockstep_lacks_is_judged() {
  onnx_model m.onnx 'g (float[8,3,3] m, float[8] b) => (float[8] y) { a = Det(m)  y = Add(a, b) }'
  exits 0 lockstep check m.onnx "${ort[@]}" --json
  says '"judged": ?1'
  FAULT=gain exits 1 lockstep check m.onnx "${ort[@]}" "${planted[@]}"
  # A kernel that is wrong unoptimised too.
  cat >wrong_add.py <<'END'
import onnxruntime

run = onnxruntime.InferenceSession.run
onnxruntime.InferenceSession.run = lambda self, names, feeds: [y + len(feeds) - 1 for y in run(self, names, feeds)]
END
  exits 1 lockstep check m.onnx "${ort[@]}" --preload wrong_add.py
  says 'oracle unoptimized'
}

test_expect_lines_hold_on_another_target() {
  write() { printf 'lockstep 1\ninput x: f32[2] = [1, 2]\ne = exp(x)\ny = add(e, x)\nreturn y\nexpect %s\n' "$1" >m.case; }
  write 'y = [3.7182817, 9.389056]'
  exits 0 lockstep check m.case "${ort[@]}"
  for line in 'y = [3.7182817, 9.4]' 'e = [2.72, 7.389056]'; do
    write "$line"
    exits 1 lockstep check m.case "${ort[@]}"
    says 'not as expected'
  done
}

# Inductor 2.13 squares the deviations in f32, where they underflow. Eager does not.
test_underflow_in_a_formula_is_a_wrong_value() {
  printf 'lockstep 1\ninput x: f32[2,3] = [1e-26, 3e-26, -2e-26, 4e-26, 0, 1e-26]\ny = std(x, axes=[1], correction=1)\nreturn y\n' >m.case
  exits 1 lockstep check m.case "${inductor[@]}"
  says 'wrong value'
}

test_eager_decides_a_quotient_of_exact_operands() {
  cat >m.case <<'END'
lockstep 1
input x: f32[2] = [1, 3]
input d: f32[2] = [0.1, inf]
q = floordiv(x, d)
r = mod(x, d)
return q, r
END
  cat >rounds_first.py <<'END'
import torch


def backend(module, inputs):
    return lambda x, d: (torch.floor(x / d), torch.remainder(x, d))
END
  exits 1 lockstep check m.case "${inductor[@]}" --preload rounds_first.py
  says "output 'q' differs in 1 of 2 elements, first at \[0\]: 10 "
  sed -i 's|torch.floor(x / d), torch.remainder(x, d)|x // d, x - d * (x // d)|' rounds_first.py
  exits 1 lockstep check m.case "${inductor[@]}" --preload rounds_first.py
  says "output 'r' differs in 1 of 2 elements, first at \[1\]: nan"
}

run_tests
