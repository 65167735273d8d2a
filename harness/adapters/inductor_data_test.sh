#!/usr/bin/env bash
# A case does not choose Inductor's paths, compilers or dumps.
source tools/testing.sh

write_case() {
  printf '%s\n' 'lockstep 1' 'target inductor' "${@:2}" 'input x: f32[2] = [1, 2]' 'y = neg(x)' 'return y' >"$1"
}
check() { lockstep check --python "${TARGET_PYTHON:?run ci/targets}" --oracle eager "$@"; }

test_what_a_case_may_set() {
  local refused=(cpp.march=x cuda.cuda_cxx=./marker worker_log_path=1 trace.enabled=true
    trace.debug_dir=marker add_pre_grad_passes=a.b save_args=true fx_graph_remote_cache=true
    compiler=dynamo_minifier_backend cpp.simdlen=x 'cpp.enable_floating_point_contract_flag=off -o marker')
  local setting n=0
  mkdir refused
  for setting in "${refused[@]}"; do write_case "refused/$((++n)).case" "set $setting"; done
  exits 2 check refused
  for setting in "${refused[@]}"; do says "say --set '?$setting'?$"; done

  write_case plain.case 'set cpp.simdlen=256' 'set max_fusion_size=1' 'set compiler=aot_eager' \
    'set cpp.inject_relu_bug_TESTING_ONLY=accuracy' 'set trace.enabled=false'
  exits 0 check plain.case
  # These need no consent either, but a GPU.
  write_case gpu.case 'set triton.cudagraphs=true' 'set custom_should_partition_ops=demo::scale'
  exits 2 check gpu.case && says 'no effect without backend=cuda'
  exits 0 check refused/1.case --set cpp.march=x
}

run_tests
