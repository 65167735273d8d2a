#!/usr/bin/env bash
# `ok`, `fixed` and exit code 0 are said only of what was run and judged.
source tools/testing.sh

export PYTHONPATH=$root/python PYTHONDONTWRITEBYTECODE=1
moody=(--target "cmd:$root/tools/cli/testdata/moody_adapter.py")
small=("${moody[@]}" --ops "neg,abs" --nodes 1 --jobs 1)

mood() { echo "$*" >moods && export MOODS=$PWD/moods; }
never_says() { ! grep -E -- "$1" <<<"$output" || exit 1; }
xpath() { exits 0 xmllint --xpath "$1" "$2"; }
copy_sample() { cp -rL "$root/golden/formats/$1" "$2" && chmod -R u+w "$2"; }
negation() { printf '%s\n' 'lockstep 1' "$@" 'input x: f64[3] = [1, 2, 3]' 'y = neg(x)' 'return y'; }

test_the_judged_share_is_said_everywhere() {
  negation >a.case
  exits 0 lockstep check a.case --oracle reference && says '^judged: 100% of 3 result elements'
  exits 0 lockstep check a.case --oracle reference --json && says '^  "judged": 1.0,'
  exits 2 lockstep check a.case --backend reference --json && says '^  "judged": 0.0,'
  local run=(lockstep fuzz --oracle reference --jobs 1) whole
  exits 0 "${run[@]}" --cases 20 --out whole && says 'judged: +100% of [0-9,]+ result elements'
  whole=$(grep judged: <<<"$output")
  exits 0 "${run[@]}" --cases 9 --shard 0/2 --out a
  exits 0 "${run[@]}" --cases 20 --shard 0/2 --out a
  exits 0 "${run[@]}" --cases 20 --shard 1/2 --out b --json && says '^  "judged": 1.0,'
  exits 0 lockstep merge a b --out merged && says "^$whole\$"
  sed -i -E 's/"all": [0-9]+/"all": 1000/; s/"judged": [0-9]+/"judged": 750/' merged/run.json
  exits 0 lockstep report merged --json && says '^  "judged": 0.75,'
  exits 0 grep -F '<dt>Judged</dt><dd>75.0% of' merged/report.html
  xpath 'string(//property[@name="judged"]/@value)' merged/junit.xml && says '^0.75$'
  sed -i 's/"judged": 750/"judged": 50/' merged/run.json
  exits 2 lockstep report merged && says 'only 5.0% of 2,000 result elements were judged'
}

test_one_skipped_file_is_no_pass() {
  negation >a.case
  negation 'backend reference' >skipped.case
  exits 2 lockstep check a.case skipped.case --oracle reference && says '^ok +a.case'
  says 'not all was judged: skipped.case: the reference has nothing'
  exits 2 lockstep check a.case skipped.case --oracle reference --json && says '"case": "skipped.case"'
  exits 1 lockstep check skipped.case "$root/golden/formats/run-1" --oracle reference,reorder
}

test_a_run_of_mostly_skips_is_no_pass() {
  mood picky
  exits 2 lockstep fuzz "${small[@]}" --oracle reference --cases 200 --out run
  says '175 of 200 cases were skipped; skips: unsupported: not today \(175\)'
  exits 2 lockstep merge run --out merged
  exits 2 lockstep report run
  exits 0 grep '<h1>Too little was judged' run/report.html
  xpath 'concat(/*/@tests, /*/@errors, /*/@skipped, count(//skipped), " ", //skipped/@message)' run/junit.xml
  says '^2111 175 of 200 cases: unsupported: not today$'
  xpath 'string(//property[@name="skipped_cases"]/@value)' run/junit.xml && says '^175$'
  # The oracle that was asked for skips every case, and the other one passes them.
  exits 2 lockstep fuzz --set deterministic=false --set autotune=true --oracle reference,reorder --cases 4
  says 'the oracle reorder checked no case'
}

test_a_tolerance_is_validated_and_kept() {
  negation >a.case
  local bad
  for bad in -1 nan inf 1e999 1,5 1% ''; do
    exits 2 lockstep check a.case --rtol "$bad" && says 'rtol takes a finite number'
  done
  for command in fuzz 'check a.case' 'bisect a.case' 'reduce a.case -o b.case'; do
    # shellcheck disable=SC2086
    exits 2 lockstep $command --atol 1e-3 && says 'held to exact bits'
  done
  negation 'tolerance atol=1e-9' >own.case
  exits 2 lockstep check own.case && says "own.case: a 'tolerance' line"
  mood wrong
  exits 0 lockstep reduce own.case "${moody[@]}" --rtol 0.01 -o b.case
  exits 0 grep -x 'tolerance rtol=0.01 atol=1e-09' b.case
  exits 1 lockstep fuzz "${small[@]}" --rtol 0.01 --cases 8 --out run
  exits 0 grep -x 'tolerance rtol=0.01 atol=0' run/findings/*.case
  exits 2 lockstep fuzz "${small[@]}" --rtol 0.02 --cases 16 --out run && says 'another --rtol'
  mood
  exits 0 lockstep check run "${moody[@]}" && says '^fixed'
  exits 0 lockstep check run "${moody[@]}" --rtol 0.02 && says 'found with rtol=0.01 atol=0'
  never_says ^fixed
}

test_fixed_needs_the_preloads() {
  mood
  echo wrong >pass.py
  exits 1 lockstep fuzz "${small[@]}" --preload pass.py --cases 8 --out run
  exits 0 lockstep promote run/findings/*.case -o kept.case
  negation >a.case
  exits 0 lockstep reduce a.case "${moody[@]}" --preload pass.py -o reduced.case
  for finding in run run/findings/*.case kept.case reduced.case; do
    exits 2 lockstep check "$finding" "${moody[@]}" && says "found with --preload /.*/pass.py; pass that"
    never_says '^(fixed|ok)'
    exits 1 lockstep check "$finding" "${moody[@]}" --preload pass.py
  done
  exits 2 lockstep bisect kept.case "${moody[@]}" && says 'found with --preload /.*/pass.py'
  echo right | tee other.py >pass.py
  exits 0 lockstep check run "${moody[@]}" --preload other.py && never_says ^fixed
  exits 0 lockstep check run "${moody[@]}" --preload pass.py && says '^fixed'
}

test_fixed_needs_the_same_target_and_settings() {
  mood wrong
  exits 1 lockstep fuzz "${small[@]}" --cases 8 --out run
  mood refuse
  exits 2 lockstep check run "${moody[@]}" && never_says ^fixed
  mood
  exits 0 lockstep check run "${moody[@]}" --set level=1 && says '^fixed'
  exits 0 lockstep check run "${moody[@]}" --set level=0 && says "found with level='1', not '0'"
  never_says ^fixed
  for other in lockstep "cmd:$PYTHONPATH/example_adapter.py" "${moody[1]} --fast"; do
    exits 0 lockstep check run --target "$other" --oracle reference && says 'found with --target'
    never_says ^fixed
  done

  exits 1 lockstep fuzz --inject add_zero --jobs 1 --out own
  LOCKSTEP_GATE='-*' exits 0 lockstep check own && says "found with gate='', not '-\*'"
  never_says ^fixed
  exits 0 lockstep check own --inject log_exp && never_says ^fixed
  exits 0 lockstep check own --inject none --oracle reference,reorder && says '^fixed'
  sed 's/^inject .*/backend cuda/' own/findings/*.case >gpu.case
  exits 0 lockstep promote gpu.case -o promoted.case
  exits 0 lockstep check promoted.case && never_says ^fixed
  sed -i 's/^inject .*//; s/^signature .*/signature hang/' own/findings/*.case
  exits 0 lockstep check own && says '^fixed'
  exits 0 lockstep check own --timeout 1h && says 'found with --timeout 60s' && never_says ^fixed
}

test_a_failure_in_a_batch_is_kept_with_it() {
  mood batch
  exits 1 lockstep fuzz "${small[@]}" --cases 16 --out run && says ' 1 finding'
  says '^wrong value' && says 'batch: +compiled together with 1 other graph'
  exits 1 lockstep merge run --out merged --json && says '"batch": 1,'
  exits 1 lockstep report merged
  exits 0 grep -c 'compiled together with 1 other graph' merged/{report.html,junit.xml} && never_says :0
  cp merged/findings/*.case a.case
  exits 1 lockstep check a.case "${moody[@]}" && says 'batch: '
  exits 0 lockstep reduce a.case "${moody[@]}" -o small.case
  exits 1 lockstep check small.case "${moody[@]}"
  grep -v '^batch ' a.case >alone.case
  exits 0 lockstep check alone.case "${moody[@]}"
  mood
  exits 0 lockstep check a.case "${moody[@]}" && says '^fixed'
}

test_a_crash_in_a_batch_is_kept_with_it() {
  mood batch_crash
  exits 1 lockstep fuzz "${small[@]}" --cases 2 --out run && says '^crash: SIGSEGV' && says 'batch: '
  exits 1 lockstep check run "${moody[@]}" && says 'crash: SIGSEGV'
}

test_a_rare_failure_is_kept_with_its_rate() {
  mood rare
  exits 1 lockstep fuzz "${moody[@]}" --ops neg --nodes 1 --jobs 1 --cases 160 --out run
  says '^flaky: wrong value' && says 'rate: +failed in 5 of 4[0-9][0-9] replays' && says ' 1 finding'
  exits 1 lockstep report run --json && says '"failures": 5,' && says '"flaky": true'
  exits 0 grep -c 'failed in 5 of' run/{report.html,junit.xml} && never_says :0
  exits 1 lockstep check run "${moody[@]}" && says 'flaky: wrong value'
  exits 1 lockstep bisect run/findings/*.case "${moody[@]}" && says 'the test is flaky'
  mood
  exits 0 lockstep check run "${moody[@]}" && says '^fixed' && says 'passed [0-9]{3,4} replays'
}

test_a_failure_that_never_recurs_is_never_fixed() {
  mood once
  exits 1 lockstep fuzz "${moody[@]}" --ops neg --nodes 1 --jobs 1 --cases 2 --out run
  says 'rate: +failed in 0 of'
  exits 0 lockstep check run "${moody[@]}" && says 'too seldom' && never_says ^fixed
  negation 'oracle reference' 'signature flaky: wrong bits' >no_rate.case
  exits 0 lockstep check no_rate.case && says 'too seldom' && never_says ^fixed
}

test_a_run_goes_on_only_with_what_began_it() {
  local run=(lockstep fuzz "${moody[@]}" --nodes 1 --jobs 1 --cases 8)
  mood
  exits 0 "${run[@]}" --shard 0/2 --out a
  cp -r a before
  for change in 'newer:version of the target \("1", not "2"\)' fewer:generator; do
    mood "${change%%:*}"
    exits 2 "${run[@]}" --shard 0/2 --out a && says "another ${change#*:}"
    exits 0 "${run[@]}" --shard 1/2 --out "${change%%:*}"
    exits 2 lockstep merge "${change%%:*}" --out a && says 'another (version|generator)'
  done
  mood
  cp -r a rebuilt
  sed -i 's/"build": "/&0/' rebuilt/run.json
  exits 2 "${run[@]}" --shard 0/2 --out rebuilt && says 'another build'
  exits 2 lockstep merge rebuilt --out a && says 'another build'
  exits 0 diff -r before a
}

test_runs_of_version_1_open_whole() {
  copy_sample run-1-preload old
  mood
  exits 1 lockstep report old --json && says '"judged": null' && says '"cases": 8' && says '"count": [1-8]'
  exits 1 lockstep merge old --out merged && says 'judged: +not counted'
  exits 0 diff -r old/findings merged/findings
  for folder in old merged; do
    exits 2 lockstep check $folder "${moody[@]}" && says 'found with --preload .*pass.py'
  done

  copy_sample run-1 a
  cp -r a b
  sed -i 's/"build": "/&0/' b/run.json
  exits 2 lockstep merge a b --out both && says 'another build'
  exits 1 lockstep fuzz --inject reorder_past_write --out new
  exits 2 lockstep merge a new --out both && says 'another build'
}

test_a_run_of_version_2_opens() {
  exits 1 lockstep report "$root/golden/formats/run-2" --out out && says '^judged: 100% of 942 '
  exits 1 lockstep check "$root/golden/formats/run-2" && says reorder_for_locality
}

test_a_wrong_expectation_fails_after_promotion() {
  { negation 'oracle reorder' && echo 'expect y = [-1, -2, 4]'; } >a.case
  exits 0 lockstep promote a.case -o kept.case
  exits 0 grep -Fx 'expect y = [-1, -2, 4]' kept.case
  exits 1 "$root/golden/findings_test" kept.case && says "'y' differs"
  negation 'target inductor' >theirs.case
  exits 1 "$root/golden/findings_test" theirs.case && says 'the case is for inductor'
}

run_tests
