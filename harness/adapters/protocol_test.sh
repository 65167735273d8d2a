#!/usr/bin/env bash
# The protocol and the triage of outside targets, on small adapters that need only Python.
source tools/testing.sh

example=cmd:$root/python/example_adapter.py
faulty="cmd:$root/harness/adapters/testdata/faulty_adapter.py"
export PYTHONPATH=$root/python PYTHONDONTWRITEBYTECODE=1

test_the_example_conforms_and_is_clean() {
  exits 0 lockstep doctor --target "$example"
  says '^ok +outputs come in order'
  exits 0 lockstep fuzz --target "$example" --cases 100
  says '100 cases in .* 0 findings'
}

test_an_adapter_starts_however_it_was_saved() {
  mkdir 'my adapters'
  cp "${example#cmd:}" plain.py
  sed 's/$/\r/' plain.py >'my adapters/crlf.py'
  printf '#!/no/such/shell\n' >broken
  chmod +x plain.py 'my adapters/crlf.py' broken
  exits 0 lockstep fuzz --cases 5 --target cmd:plain.py
  exits 0 lockstep fuzz --cases 5 --target 'cmd:my adapters/crlf.py an argument'
  printf 'import plain, runpy\nrunpy.run_path(plain.__file__, run_name="__main__")\n' >beside.py
  exits 0 lockstep fuzz --cases 5 --target cmd:beside.py
  exits 3 lockstep fuzz --cases 5 --target cmd:broken && says 'broken: No such file'
}

test_conformance_catches_a_wrong_order() {
  exits 1 lockstep doctor --target "$faulty reversed"
  says '^FAIL +outputs come in order'
}

test_stray_output_and_rounding_are_no_findings() {
  exits 0 lockstep fuzz --target "$faulty noise rounding" --cases 100
}

test_two_bugs_are_two_findings_with_their_culprits() {
  exits 1 lockstep fuzz --target "$faulty pair zero" --cases 200 --out run
  says '^wrong value .*1 op'
  says '^sign of zero .*1 op'
  says 'culprit: +passes/narrow'
  says 'culprit: +passes/widen'
  says 'workaround: .*disable=passes/fold'
  says ' 2 findings'
  says "replay: .*--target .*faulty_adapter"
  grep -q 'float64 baseline' run/findings/*-narrow.issue.md

  exits 2 lockstep check run/findings/*-narrow.case
  says 'names a program as its target'
  exits 1 lockstep check run --target "$faulty pair zero"
  exits 0 lockstep check run --target "$faulty"
  says '^ok '
  says 'it was found with --target'
  exits 0 lockstep check run/findings/*-narrow.case --target "$faulty pair" --set disable=passes/widen
  printf 'lockstep suppressions 1\nculprit=passes/*\n' >known
  exits 0 lockstep check run --target "$faulty pair zero" --suppress known
  says '^muted'
}

test_bisect_and_reduce_take_any_case() {
  exits 0 lockstep gen --seed 4 --nodes 12 --ops add,sub,mul --dtypes f64 -o big.case
  exits 0 lockstep bisect big.case --target "$faulty pair"
  says 'culprit: passes/narrow'
  says 'last good: .*disable=passes/\*,\+passes/widen'
  exits 0 lockstep reduce big.case --target "$faulty pair" -o small.case
  says '^12 ops to 1 '
  exits 2 lockstep bisect big.case --target "$faulty"
  says 'does not fail'
  exits 0 lockstep run big.case --target "$faulty" --out theirs
  exits 0 lockstep run big.case --backend reference --out ours
  cmp ours/0.npy theirs/0.npy
}

test_a_crash_costs_one_case() {
  exits 1 lockstep fuzz --target "$faulty crash" --cases 16 --nodes 2 --no-triage --json
  says '"cases": 16'
  says '"signature": "crash: SIGSEGV"'
  says '"oracle/reference": 16'
}

test_a_hang_costs_one_case() {
  exits 1 lockstep fuzz --target "$faulty hang" --cases 2 --ops abs --timeout 1s --no-triage
  says '^hang'
  says '2 cases in'
}

test_errors_group_without_their_names() {
  exits 1 lockstep fuzz --target "$faulty error" --cases 40
  says '^error: cannot lower node .*1 op'
  says 'culprit: +runtime/mandatory'
  says ' 1 finding'
}

test_a_run_of_skips_fails() {
  exits 2 lockstep fuzz --target "$faulty refuse" --cases 10
  says 'unsupported: anything'
  says 'no case was checked'
}

test_what_is_wrong_is_named() {
  exits 3 lockstep fuzz --target "$faulty future"
  says 'speaks protocol 2'
  exits 3 lockstep fuzz --target cmd:./absent
  exits 3 lockstep fuzz --target cmd:true
  says 'did not start'
  exits 2 lockstep fuzz --target indutor
  says "did you mean 'inductor'"
  exits 2 lockstep fuzz --target "$faulty" --set levl=1
  says "did you mean 'level'"
  exits 2 lockstep fuzz --target "$faulty" --oracle partition
  says 'there are reference'
  printf '#!/bin/sh\nexec python3 -S "$@"\n' >bare && chmod +x bare
  for target in inductor onnxruntime; do
    exits 3 lockstep fuzz --target $target --python ./bare
    says 'pip install'
  done
}

run_tests
