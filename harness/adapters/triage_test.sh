#!/usr/bin/env bash
# Triage beside the search, and its blame, on a small adapter that needs only Python.
source tools/testing.sh

faulty="cmd:$root/harness/adapters/testdata/faulty_adapter.py"
export PYTHONPATH=$root/python PYTHONDONTWRITEBYTECODE=1

write_case() { printf '%s\n' 'lockstep 1' 'input x: f64[2] = [1, 2]' 'input y: f64[2] = [7, 0.5]' "z = $1" 'return z' >a.case; }

# A run's counts, findings and cases, without what depends on the clock or the folder.
result() {
  lockstep merge "$1" --out "$1.merged" --json | grep -v '"seconds"' | sed "s/$1.merged//"
  cat "$1".merged/findings/*.case
}

test_any_number_of_jobs_gives_the_same_findings() {
  for jobs in 1 3; do
    exits 1 lockstep fuzz --target "$faulty pair zero error" --cases 100 --nodes 3 --jobs $jobs --out run$jobs
    says ' 3 findings'
  done
  diff <(result run1) <(result run3)
}

test_the_search_goes_on_and_its_queue_survives_a_kill() {
  local fuzz=(lockstep fuzz --target "$faulty pair zero" --cases 24 --jobs 2)
  exits 1 "${fuzz[@]}" --out whole
  touch hold
  "${fuzz[@]}" --out killed >/dev/null 2>&1 &
  until grep -qs '"cases": 24' killed/run.json; do sleep 0.1; done
  kill -KILL $!
  wait $! || true
  rm hold
  exits 1 lockstep report killed --json && says '"queued": true'
  for case in killed/findings/*.queued.case; do
    exits 1 lockstep check "$case" --target "$faulty pair zero"
  done
  exits 1 "${fuzz[@]}" --out killed
  diff <(result whole) <(result killed)
  diff <(ls whole/findings) <(ls killed/findings)
}

test_an_error_on_both_sides_is_not_the_switchs() {
  exits 1 lockstep fuzz --target "$faulty error reorder" --oracle reorder --ops abs --cases 4
  says '^error: cannot lower node .*oracle reference'
  says 'culprit: +runtime/mandatory'
}

test_a_workaround_turns_off_what_stands_in_for_the_culprit() {
  write_case 'sub(x, y)'
  exits 0 lockstep bisect a.case --target "$faulty either"
  says '^culprit: passes/fuse' && says '^culprit: passes/tile'
  exits 0 lockstep check a.case --target "$faulty either" \
    --set "$(grep -m1 -o 'disable=passes/[a-z]*,passes/[a-z]*' <<<"$output")"
}

test_causes_in_two_subsystems_are_both_named() {
  write_case 'sub(x, y)'
  exits 0 lockstep bisect a.case --target "$faulty across"
  says '^culprit: passes/fuse' && says '^culprit: codegen/unroll'
  says 'workaround: --set disable=passes/fuse,codegen/unroll'
}

test_a_reduction_does_not_drift_to_another_bug() {
  exits 1 lockstep fuzz --target "$faulty pair runtime" --cases 60 --nodes 3
  says 'culprit: +passes/narrow' && says 'culprit: +runtime/mandatory'
  exits 1 grep optimiser/mandatory <<<"$output"
  write_case 'sub(x, y)'
  exits 0 lockstep reduce a.case --target "$faulty pair runtime" -o b.case
  exits 0 grep ' = sub(' b.case
}

test_a_failure_that_drafts_hide_is_still_taken_apart() {
  exits 1 lockstep fuzz --target "$faulty pair hidden" --cases 8
  says '^wrong value \(oracle reference, 1 op' && says 'culprit: +passes/narrow'
}

test_a_hang_that_does_not_recur_is_a_finding_unless_the_case_is_slow() {
  local fuzz=(lockstep fuzz --cases 1 --ops abs --oracle reference --timeout 8s --target)
  exits 1 "${fuzz[@]}" "$faulty stall" && says 'flaky: hang'
  rm stalled
  exits 0 "${fuzz[@]}" "$faulty stall slow"
}

test_a_slow_targets_hang_is_kept_as_it_is() {
  exits 1 lockstep fuzz --target "$faulty hang hidden" --cases 1 --ops abs --nodes 3 --timeout 0.5s
  says '^hang \(oracle reference, 3 ops'
}

test_a_generated_case_that_is_past_a_limit_gives_way_to_another() {
  exits 0 lockstep fuzz --target "$faulty tall" --cases 8 && says 'reference 8'
}

test_an_adapter_that_can_generate_nothing_ends_the_run() {
  exits 3 lockstep fuzz --target "$faulty barren" --cases 8 && says 'whenever it makes a case'
}

test_nan_from_one_stage_is_one_finding_whatever_its_ops() {
  exits 1 lockstep fuzz --target "$faulty middle" --ops abs,mul,sub --nodes 1 --cases 30
  says ' 2 findings' && says 'ops: +sub' && says 'culprit: +tracer/mandatory'
}

test_a_drawn_setting_is_named() {
  exits 1 lockstep fuzz --target "$faulty level" --oracle config --cases 30 --out run
  says '^  under level=0'
  exits 0 grep 'Setting: .*level=0' run/findings/*.issue.md
}

test_a_pass_that_is_off_is_not_blamed() {
  write_case 'sub(x, y)'
  exits 0 lockstep bisect a.case --target "$faulty either" --set disable=passes/fuse
  says '^culprit: passes/tile'
  exits 1 grep -E 'culprit.*fuse|only with' <<<"$output"
}

test_a_failure_by_chance_is_still_blamed() {
  printf '%s\n' 'lockstep 1' "target $(printf '"%s"' "$faulty chance")" 'oracle reference' \
    'signature "flaky: wrong value"' 'rate 3/4' >head
  write_case 'sub(x, y)'
  tail -n +2 a.case | cat head - >b.case
  exits 0 lockstep bisect b.case --target "$faulty chance"
  says '^culprit: passes/tile'
}

test_a_blame_shows_the_adapters_ir() {
  write_case 'sub(x, y)'
  exits 0 lockstep bisect a.case --target "$faulty pair"
  says '^ +\+ ran narrow'
}

test_a_program_is_bisected_by_the_adapters_switches() {
  cat >program.py <<'END'
import os
from lockstep_adapter.switches import is_disabled

switches = ["passes/fold", "passes/tile", "codegen/unroll"]
with open(os.environ["LOCKSTEP_SITE_LOG"], "a") as log:
    print(*switches, sep="\n", file=log)
raise SystemExit(not is_disabled("passes/tile", {"disable": os.environ["LOCKSTEP_DISABLE"]}))
END
  exits 0 lockstep bisect run --target "$faulty" -- python3 program.py
  says '^culprit: passes/tile'
  says 'workaround: LOCKSTEP_DISABLE=passes/tile'
  exits 2 lockstep bisect run --target "$faulty" -- false && says 'compiled nothing'
}

test_random_settings_and_variants_are_checked() {
  for oracle in config metamorphic; do
    exits 0 lockstep fuzz --target "$faulty" --oracle $oracle --cases 20
    exits 1 lockstep fuzz --target "$faulty pair" --oracle $oracle --cases 20
    says "^wrong value \(oracle $oracle, 1 op" && says 'culprit: +passes/narrow'
  done
}

test_a_machine_without_space_is_no_finding() {
  exits 3 lockstep fuzz --target "$faulty full" --cases 8 --out run && says 'no space is left'
  exits 2 ls run/findings/*.case
}

test_a_flood_loses_no_other_finding() {
  exits 1 lockstep fuzz --target "$faulty flood pair" --ops abs,sub --nodes 1 --cases 6 --no-triage
  says '^crash: the adapter flooded stdout' && says '^wrong value'
}

test_without_triage_wrong_results_of_other_ops_stay_apart() {
  exits 1 lockstep fuzz --target "$faulty middle" --ops abs,mul --dtypes f64 --nodes 1 --cases 20 \
    --oracle reference --no-triage --out run
  says '20 cases in .* 2 findings'
  exits 0 grep -q '= abs(' run/findings/*.case
  exits 0 grep -q '= mul(' run/findings/*.case
}

test_a_leak_loses_no_finding() {
  exits 1 lockstep fuzz --target "$faulty leak pair" --memory 200M --cases 200 --jobs 1
  says '200 cases in .* 1 finding' && says 'culprit: +passes/narrow'
  says 'note: +restarted, since the adapter and its children held more than 200 MiB'
}

test_a_leak_fails_no_probe() {
  write_case 'sub(x, y)'
  exits 0 lockstep bisect a.case --target "$faulty swell pair" --memory 200M
  says 'culprit: +passes/narrow' && says '\+ ran narrow' && says 'only with: +passes/widen'
}

test_a_leak_is_not_blamed_on_an_open_graph() {
  exits 0 lockstep fuzz --target "$faulty swell open" --memory 200M --cases 3 --jobs 1
  says 'oracles: +reference 3'
  says 'note: +restarted, since the adapter and its children held more than 200 MiB'
}

test_output_that_only_adds_up_is_no_finding() {
  exits 0 lockstep fuzz --target "$faulty chatty" --cases 4 --jobs 1
  says 'note: +restarted, since the adapter flooded stderr'
}

run_tests
