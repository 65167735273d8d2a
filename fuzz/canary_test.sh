#!/usr/bin/env bash
# With a planted fault on, each kind of test must fail, name the culprit, and leave its case.
source tools/testing.sh

leaves_a_case() {
  mkdir outputs
  TEST_UNDECLARED_OUTPUTS_DIR=$PWD/outputs LOCKSTEP_INJECT=reorder_past_write XML_OUTPUT_FILE=$PWD/result.xml exits "$@"
  says 'culprit: post_grad_passes/reorder_for_locality at main/'
  exits 1 lockstep check outputs && says 'wrong (bits|after reorder_for_locality)'
}

test_property() {
  RC_PARAMS="seed=1 max_success=1000 noshrink=1" leaves_a_case 1 "$root/fuzz/properties_test" --gtest_filter='*ReorderKeepsBits'
}

test_fuzz_target() {
  leaves_a_case 134 "$root/fuzz/pipeline_corpus_test" "$root"/fuzz/corpus/pipeline/*
}

test_golden() {
  leaves_a_case 1 "$root/golden/kinds_test" "$root"/golden/kinds/read_moves_past_write.case
}

test_artifact_becomes_a_case() {
  local artifacts=("$root"/fuzz/corpus/pipeline/*)
  exits 0 lockstep gen --bytes "${artifacts[0]}" -o artifact.case
  exits 0 lockstep check artifact.case
}

run_tests
