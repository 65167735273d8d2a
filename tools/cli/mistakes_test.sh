#!/usr/bin/env bash
# A newcomer's mistakes, and that each message says what to do next.
# shellcheck source=tools/testing.sh
source tools/testing.sh

test_a_file_that_is_no_model() {
  echo 'import torch' | tee train.py weights.pt >broken.case
  exits 2 lockstep check train.py && says 'as in: lockstep check -- python train.py$'
  exits 2 lockstep run weights.pt && says '\.pt2 \(from torch.export.save\)'
  exits 2 lockstep check broken.case && says "first line must be 'lockstep 1'$"
  exits 2 lockstep report train.py && says 'name the --out folder of .fuzz.'
}

test_unknown_names() {
  exits 2 lockstep help && says '.lockstep --help. lists them'
  exits 2 lockstep fuzz --set zzzzzz=1 && says '.lockstep config. lists them'
  exits 2 lockstep fuzz --ops zzzzzz && says '.fuzz -v. lists ops'
  exits 3 lockstep fuzz --target xla --python nowhere && says 'ENV/bin/python'
}

test_a_case_that_passes() {
  exits 0 lockstep gen --nodes 2 -o a.case
  exits 2 lockstep bisect a.case --oracle reference && says 'give the --target, --backend and --set'
}

test_a_machine_without_a_gpu() {
  exits 0 lockstep doctor
  local backend
  for backend in hip cuda; do
    says "^$backend +(yes|no .*(--backend host needs none|install ))"
  done
}

run_tests
