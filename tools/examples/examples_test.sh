#!/usr/bin/env bash
# Runs the examples, and bisects them as a user would.
source tools/testing.sh
examples=$root/tools/examples
export LOCKSTEP_BACKEND=sim

test_library_example() {
  exits 0 "$examples/extend" && says '^36$'
  LOCKSTEP_CUSTOM_SHOULD_PARTITION_OPS=mylib::cube exits 0 "$examples/extend"
  LOCKSTEP_CUSTOM_SHOULD_PARTITION_OPS=mylib::cub exits 1 "$examples/extend" && says "did you mean"
}

test_custom_pass_is_bisected() {
  exits 0 lockstep bisect run -- "$examples/extend" careless
  says 'culprit: post_grad_passes/my_rules at g0/post_grad_passes/my_rules/abs_abs@'
  says '^    - .* = abs\('
  exits 0 bash -c "$(sed -n 's/^  last good: *//p' <<<"$output")"
  exits 0 lockstep bisect run --from post_grad_passes -- "$examples/extend" careless
  says 'my_rules/abs_abs@'
  exits 1 bash -c "$(sed -n 's/^  first bad: *//p' <<<"$output")"
  exits 2 lockstep bisect run --from fusion -- "$examples/extend" careless && says 'without --from'
  exits 2 lockstep bisect run -- "$examples/extend" && says 'does not fail'
}

test_custom_backend_stays_in_place() {
  exits 0 "$examples/model_server"
  exits 0 lockstep bisect run --inject cast_chain --json -- "$examples/model_server"
  says '"site": "piece1/joint_graph_passes/simplify/cast_cast@unpacked"'
}

test_programs_that_cannot_be_bisected() {
  exits 2 lockstep bisect run -- false && says ConfigFromEnvironment
  exits 2 lockstep bisect run -- no-such-program && says 'cannot find'
  exits 2 lockstep bisect run -- sh -c 'exit 255' && says 'exit code 255'
  exits 1 lockstep bisect run -- sh -c "$examples/extend; false" && says 'fails on the reference'
  exits 1 lockstep bisect run -- sh -c "$examples/extend; exit 125" && says inconclusive
}

test_hang_is_bisected() {
  exits 0 lockstep bisect run --timeout 1s --from my_rules -- \
    sh -c "$examples/extend careless || sleep 60"
  says 'my_rules/abs_abs@'
}

test_one_flake_in_five() {
  cat >flaky <<END
n=\$((\$(cat count 2>/dev/null || echo 0) + 1))
echo \$n >count
"$examples/extend" careless || [ \$((n % 5)) = 0 ]
END
  lockstep bisect run -- sh flaky >answer || true
  exits 0 grep -E 'my_rules/abs_abs@|the test is flaky' answer
  exits 1 grep -P 'culprit: (?!post_grad_passes/my_rules)' answer
}

test_by_hand() {
  exits 2 lockstep bisect good && says 'bisect start'
  exits 0 lockstep bisect start
  exits 2 lockstep bisect start && says 'under way'
  exits 2 lockstep bisect bad && says 'no run since'
  local variables
  variables=(LOCKSTEP_GATE="@$PWD/lockstep-bisect/gate" LOCKSTEP_SITE_LOG="$PWD/lockstep-bisect/sites")
  for _ in {1..20}; do
    # A bisection under way does nothing to a program that is not told of it.
    exits 1 "$examples/extend" careless
    if env "${variables[@]}" "$examples/extend" careless >/dev/null; then answer=good; else answer=bad; fi
    exits 0 lockstep bisect $answer
    [[ $output == *culprit* ]] && break
  done
  says 'my_rules/abs_abs@'
  exits 0 lockstep bisect end
  exits 1 test -e lockstep-bisect
}

test_training_gives_the_same_weights() {
  export LOCKSTEP_BACKEND=host LOCKSTEP_CACHE=off
  local weights=8d9a5cc11b3e659e334103c15be2b499
  exits 0 "$examples/train" && says "$weights"
  LOCKSTEP_BACKEND=reference exits 0 "$examples/train" && says "$weights"
  LOCKSTEP_REORDER_FOR_LOCALITY_IN_TRAINING=1 LOCKSTEP_CUSTOM_SHOULD_PARTITION_OPS=matmul,sum \
    exits 0 "$examples/train" && says "$weights"
}

run_tests
