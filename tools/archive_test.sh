#!/usr/bin/env bash
# The archive works wherever it is unpacked, with nothing of the checkout or of Bazel around it.
source tools/testing.sh

test_unpacked_elsewhere() {
  tar xf "$root/tools/lockstep.tar.gz"
  mv lockstep "another place"
  ln -s "another place/bin/lockstep" link
  local alone=(env -i "HOME=$PWD" PATH=/usr/bin:/bin ./link)
  exits 0 "${alone[@]}" --version && says '^lockstep [0-9]'
  exits 0 "${alone[@]}" fuzz --cases 3 --oracle subprocess,backends
  exits 1 "${alone[@]}" fuzz --inject add_zero --out run
  exits 1 "${alone[@]}" report run
  exits 0 grep -q '<svg' run/report.html
  # The adapters come out of the binary. With no torch here, they get as far as saying so.
  printf '#!/bin/sh\nexec %q -S "$@"\n' "$(type -P python3)" >bare && chmod +x bare
  exits 3 "${alone[@]}" fuzz --target inductor --python ./bare && says 'cannot import torch'
  exits 0 grep 'Apache License' "another place/LICENSE"
  exits 0 test -s "another place/docs/fuzzing.md" -a -s "another place/ci/slurm/fuzz.sbatch"
  exits 0 ldd ./link
  exits 1 grep -vE 'vdso|ld-linux|lib(c|m|dl|pthread|rt)\.so' <<<"$output"
}

run_tests
