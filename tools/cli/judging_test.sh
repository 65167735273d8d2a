#!/usr/bin/env bash
# What the command makes of an outside target's verdicts: shares, tolerances and expectations.
source tools/testing.sh

export PYTHONPATH=$root/python PYTHONDONTWRITEBYTECODE=1
moody=(--target "cmd:$root/tools/cli/testdata/moody_adapter.py")

mood() { echo "$*" >moods && export MOODS=$PWD/moods; }
negation() { printf '%s\n' 'lockstep 1' "$@" 'input x: f64[3] = [1.1, 2.1, 3.1]' 'y = neg(x)' 'return y'; }

test_an_output_that_is_not_judged_is_named() {
  # The rounding of the two products is far larger than `lost`.
  cat >a.case <<'END'
lockstep 1
input x: f64[3] = [1.1, 2.1, 3.1]
y = neg(x)
up = mul(x, 1e30)
down = mul(x, -1e30)
noise = add(up, down)
lost = add(noise, x)
return y, lost
END
  mood
  exits 2 lockstep check a.case "${moody[@]}" && says "^skip .*nothing was judged of output 'lost'"
  exits 2 lockstep check a.case "${moody[@]}" --json && says '^  "judged": 0.5,'
  mood wrong
  exits 1 lockstep check a.case "${moody[@]}"
}

test_fuzzing_counts_what_it_judges() {
  mood
  exits 0 lockstep fuzz "${moody[@]}" --ops neg,abs --nodes 1 --cases 16 --jobs 1
  says 'judged: +100% of [1-9][0-9,]* result elements'
}

test_a_tolerance_decides() {
  local run=(lockstep fuzz "${moody[@]}" --ops neg --nodes 1 --cases 16 --jobs 1)
  mood coarse
  negation >a.case
  negation 'tolerance rtol=0.01' >loose.case
  exits 1 lockstep check a.case "${moody[@]}"
  exits 0 lockstep check a.case "${moody[@]}" --rtol 0.01
  exits 0 lockstep check a.case "${moody[@]}" --atol 0.01
  exits 0 lockstep check loose.case "${moody[@]}"
  exits 1 lockstep check loose.case "${moody[@]}" --rtol 1e-4
  exits 2 lockstep bisect a.case "${moody[@]}" --rtol 0.01 && says 'does not fail'
  exits 0 lockstep bisect a.case "${moody[@]}" --rtol 1e-4
  exits 0 "${run[@]}" --rtol 0.01
  exits 1 "${run[@]}" --rtol 1e-4
}

test_a_wrong_expectation_fails_on_any_target_after_promotion() {
  mood
  { negation "target ${moody[1]}" && echo 'expect y = [-1.1, -2.1, 4]'; } >theirs.case
  exits 0 lockstep promote theirs.case -o kept.case
  exits 1 lockstep check kept.case "${moody[@]}" && says 'not as expected'
  exits 0 lockstep bisect kept.case "${moody[@]}"
  { negation 'oracle reorder' && echo 'expect y = [-1.1, -2.1, 4]'; } >own.case
  exits 0 lockstep promote own.case -o also_kept.case
  exits 1 lockstep check also_kept.case && says 'not as expected'
}

run_tests
