#!/usr/bin/env bash
# The command as users meet it: flags, output and exit codes.
source tools/testing.sh
models=$ONNX_TEST_DATA

write_case() {
  cat >a.case <<'END'
lockstep 1
input x: f32[3] = [1, 2, 3]
early = exp(x)
other = sin(x)
add_(x, other)
scaled = mul(x, 2)
y = add(scaled, early)
return y
END
}

test_usage() {
  for command in fuzz check reduce bisect run compile gen convert merge report promote config faults doctor; do
    exits 0 lockstep $command --help && says --json
  done
  exits 0 lockstep --version
  exits 2 lockstep
  exits 2 lockstep fuzz --frobnicate
  exits 2 lockstep fuzz --time soon && says 'like 30s'
  exits 2 lockstep fuzz --oracle reordr && says "did you mean 'reorder'"
  exits 2 lockstep fuzz --inject add_zer && says "did you mean 'add_zero'"
  exits 2 lockstep fuzz --shard 2/2
  exits 2 lockstep fuzz --nodes 0
  exits 1 test -e lockstep-run
  exits 2 lockstep fuzz --cases 0 && says 'no case was checked'
  exits 2 lockstep fuzz --backend reference --cases 3 && says 'no case was checked'
  exits 2 lockstep fuz && says "did you mean 'fuzz'"
  exits 0 diff <(lockstep gen --seed 010) <(lockstep gen --seed 10)
  exits 0 lockstep bisect list && says pre_grad_graph && says reorder_for_locality
  exits 0 lockstep doctor --json && says '"available": true'
}

# Each of these is a fresh process.
test_settings_and_their_sources() {
  local name=reorder_for_locality_in_training
  exits 0 lockstep config && says "^$name +false +default"
  LOCKSTEP_REORDER_FOR_LOCALITY_IN_TRAINING=1 exits 0 lockstep config && says "^$name +true +env"
  LOCKSTEP_REORDER_FOR_LOCALITY_IN_TRAINING=0 exits 0 lockstep config && says "^$name +false +env"
  LOCKSTEP_CAPTURE=0 exits 0 lockstep config --set capture=oN && says '^capture +true +flag'
  exits 0 lockstep config --json --set wave_size=64 && says '"value": 64,'
  LOCKSTEP_CAPTURE=maybe exits 2 lockstep config && says LOCKSTEP_CAPTURE
  exits 2 lockstep config --set determinstic=1 && says "did you mean 'deterministic'"
  LOCKSTEP_DETERMINSTIC=0 exits 2 lockstep config && says "did you mean 'DETERMINISTIC'"
  exits 2 lockstep config --set wave_size=48 && says 'one of 32, 64'
  exits 2 lockstep config --set custom_should_partition_ops=no::such && says 'no op is named'

  local training=$root/golden/stages/training.case
  exits 0 lockstep compile "$training" --trace
  exits 1 grep reorder_for_locality <<<"$output"
  LOCKSTEP_REORDER_FOR_LOCALITY_IN_TRAINING=1 exits 0 lockstep compile "$training" --trace
  says 'main.backward .*reorder_for_locality'
}

test_canary() {
  exits 1 lockstep fuzz --inject reorder_past_write
  says 'culprit: +post_grad_passes/reorder_for_locality at main/.*/sink@'
  says 'wrong bits \(oracle [a-z]+, [1-6] ops?[,)]'
  local replay
  replay=$(sed -n 's/^  replay: *//p' <<<"$output")
  exits 1 bash -c "$replay"
  exits 0 bash -c "$replay --inject none" && says '^fixed'
  exits 0 bash -c "$replay --oracle reference --set reorder_for_locality=false" && says '^ok'
  exits 0 lockstep faults --score --seeds 1 reorder_past_write && says '^all +1/1 '
}

test_bisect_and_reduce() {
  write_case
  cp a.case before
  exits 0 lockstep check a.case --json && says '"findings": \[\]'
  exits 2 lockstep bisect a.case --oracle reference && says 'does not fail'
  exits 2 lockstep reduce a.case --oracle reference -o b.case && says 'does not fail'
  exits 0 lockstep bisect a.case --inject reorder_past_write && says 'sink@early'
  says 'workaround: --set reorder_for_locality=false'
  local answer=$output
  exits 0 bash -c "$(sed -n 's/^  last good: *//p' <<<"$answer" | head -1)"
  exits 1 bash -c "$(sed -n 's/^  first bad: *//p' <<<"$answer" | head -1)"
  exits 2 lockstep reduce a.case --inject reorder_past_write -o ./a.case && says 'never changes'
  exits 0 lockstep reduce a.case --inject reorder_past_write -o b.case --json && says '"nodes": 2,'
  exits 1 lockstep check b.case
  exits 0 lockstep reduce b.case -o b_test.cc
  exits 0 grep CasePasses b_test.cc
  exits 0 lockstep reduce a.case --test 'grep -q sin' -o c.case && says '5 ops to 1 '
  exits 2 lockstep reduce a.case --test false -o d.case && says 'exits with 1'
  exits 0 lockstep reduce a.case --test 'test -e once && sleep 60; touch once' --time 3s -o e.case
  says 'stopped early'
  exits 130 lockstep reduce a.case --test 'sleep 60; true' --time 0.1s -o f.case
  cp "$root/golden/kinds/reorder_moves_draw.case" g.onnx.case
  exits 2 lockstep reduce g.onnx.case --test 'grep -q rand' -o g.onnx && says g.onnx.2.case
  exits 0 cmp "$root/golden/kinds/reorder_moves_draw.case" g.onnx.case
  exits 0 grep sin e.case
  exits 0 cmp a.case before
}

test_onnx() {
  local model=$models/pytorch-converted/test_Linear/model.onnx
  exits 0 lockstep check "$model"
  exits 2 lockstep run "$model" && says 'has no value'
  exits 0 lockstep run "$model" --seed 1 --backend sim --out sim
  exits 0 lockstep convert "$model" --seed 1 -o a.case
  exits 0 lockstep convert a.case -o b.onnx
  exits 0 lockstep run b.onnx --backend reference --out reference
  exits 0 cmp sim/0.npy reference/0.npy
  exits 2 lockstep check "$models/node/test_det_2d/model.onnx" && says Det
  exits 0 lockstep reduce "$models/node/test_det_2d/model.onnx" --test 'grep -q Det' -o det.onnx
  for op in gemm_all_attributes:Gemm lstm_defaults:LSTM selu:Selu flatten_axis1:Flatten; do
    exits 0 lockstep reduce "$models/node/test_${op%:*}/model.onnx" --test "grep -q ${op#*:}" -o op.onnx
    exits 0 grep -c "${op#*:}" op.onnx
  done
  write_case
  exits 0 lockstep reduce a.case --inject gather_no_wrap --test 'grep -q sin' -o sin.onnx
  exits 0 lockstep check sin.onnx --oracle reference
}

test_run_and_compile() {
  write_case
  exits 0 lockstep run a.case --out out --set cache=off && says '^out/1.npy  x: f32\[3\]'
  exits 0 lockstep run a.case --input x=out/0.npy --backend sim --json && says '"dtype": "f32"'
  exits 2 lockstep run a.case --input z=out/0.npy && says "no input 'z'"
  exits 3 lockstep run a.case --backend cuda --set gpu_library=/no/such.so && says "gpu_library='/no/such.so' does not work"
  exits 0 lockstep compile a.case --emit graph && says copy_
  exits 0 lockstep compile a.case --emit plan && says '^partition 0 \(x\) -> '
  exits 0 lockstep compile a.case --emit kernel && says '^kernel k0'
  exits 0 lockstep compile a.case --emit hip --arch gfx90a && says '__launch_bounds__\(64\)'
  exits 0 lockstep compile a.case --emit svg && says '<svg'
  exits 0 lockstep compile a.case --dump decompose && says '^# after'
  exits 0 lockstep compile a.case --emit code-object --set cache=off -o a.co
  exits 0 grep -c gfx942 a.co
  mkdir elsewhere
  BUILD_WORKING_DIRECTORY=$PWD/elsewhere exits 0 lockstep gen --seed 4 --nodes 7 -o b.case --json
  says '"nodes": 7'
  exits 0 lockstep check elsewhere
}

test_bad_files() {
  write_case
  : >empty.case
  head -n 4 a.case >cut.case
  sed 's/lockstep 1/lockstep 9/' a.case >later.case
  sed 's/sin/sine/' a.case >typo.case
  echo junk >junk.onnx
  exits 2 lockstep check empty.case && says 'empty.case:1: '
  exits 2 lockstep check cut.case && says 'cut.case:[45]: '
  exits 2 lockstep check later.case && says 'later.case:1: '
  exits 2 lockstep check typo.case && says "typo.case:4: .*did you mean"
  exits 2 lockstep check junk.onnx && says junk.onnx
  exits 2 lockstep check missing.case && says missing.case
  exits 2 lockstep check empty.case a.case --oracle reference && says '^ok +a.case'
}

# The run's result, without what depends on the clock or the folder.
result() { lockstep "$@" --json 2>/dev/null | grep -vE '"(seconds|folder)"' | sed 's#"[^"]*/findings/#"#'; }

test_runs_are_reproducible() {
  local run=(fuzz --seed 6 --cases 200 --inject add_zero,log_exp,gather_no_wrap)
  result "${run[@]}" --jobs 1 --out whole >whole.json || true
  exits 0 grep -c '"signature"' whole.json && says '^3$'
  for _ in 1 2 3 4; do timeout --foreground -s KILL 0.3 lockstep "${run[@]}" --out killed >/dev/null 2>&1 || true; done
  exits 0 diff whole.json <(result "${run[@]}" --jobs 3 --out killed)
  for shard in 0 1 2; do lockstep "${run[@]}" --shard $shard/3 --out "shard$shard" >/dev/null || true; done
  exits 1 lockstep merge shard2 shard0 --out merged && says '2 of 3 shards'
  exits 0 diff whole.json <(result merge shard1 shard2 shard1 --out merged)
  exits 2 lockstep merge whole --out merged && says 'number of shards'
  exits 2 lockstep fuzz --seed 7 --out whole && says 'another --seed'
  exits 0 lockstep check merged --inject none && says '^fixed'
}

test_a_frequent_bug_hides_no_other() {
  exits 1 lockstep fuzz --inject gradient_overwritten,idle_lanes_zero,log_exp --cases 600 --out run
  says 'seen ([3-9][0-9]|[0-9]{3}) times'
  says 'simplify/log_exp'
  says ' 3 findings'
}

test_without_triage_the_smallest_case_is_kept() {
  exits 1 lockstep fuzz --inject idle_lanes_zero --oracle reference --no-triage --findings 1 --json
  local first
  first=$(grep -oE '"nodes": [0-9]+' <<<"$output" | cut -d' ' -f2)
  exits 1 lockstep fuzz --inject idle_lanes_zero --oracle reference --no-triage --cases 400 --json
  (($(grep -oE '"nodes": [0-9]+' <<<"$output" | cut -d' ' -f2) < first))
}

test_suppressions() {
  local known=$root/golden/formats/suppressions-1
  exits 0 lockstep fuzz --inject reorder_past_write --cases 100 --findings 1 --suppress "$known" --out a
  says '^100 cases .* 0 findings and 1 muted' && says 'muted by .*suppressions-1:4'
  says 'suppressions-1:7: this suppression matched no finding'
  exits 0 lockstep merge a --out b --suppress "$known" --json && says '"muted": true'
  exits 1 lockstep merge a --out b --json && says '"label": "wrong bits"'
  exits 2 lockstep fuzz --suppress missing && says missing
}

test_mutating_and_restricting() {
  write_case
  exits 0 lockstep fuzz --mutate a.case --cases 30
  exits 0 lockstep fuzz --ops add,sum --dtypes bf16 --cases 20 --verbose && says '2 ops, 2 pairs'
}

test_stored_formats_still_open() {
  exits 1 lockstep check "$root/golden/formats/run-1" && says reorder_for_locality
  cp -rL "$root/golden/formats/run-1" run
  chmod -R u+w run
  exits 2 lockstep fuzz --inject reorder_past_write --cases 12 --out run && says 'another build'
  exits 0 cmp "$root/golden/formats/run-1/run.json" run/run.json
}

run_tests
