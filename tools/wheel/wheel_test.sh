#!/usr/bin/env bash
# The wheel as pip installs it, with nothing of the checkout or of Bazel around it.
source tools/testing.sh
wheel=$(echo "$root"/tools/*.whl)

install_wheel() {
  python3 -m venv "an env"
  exits 0 "an env/bin/pip" install --no-index "$wheel"
  alone=(env -i "HOME=$PWD" PATH=/usr/bin:/bin "an env/bin/lockstep")
}

test_installed() {
  install_wheel
  exits 1 "${alone[@]}" fuzz --inject add_zero --out run && says "replay: .*an env/bin/lockstep' check"
  # It asks the environment's Python, which is not on the PATH, and has no torch.
  exits 3 "${alone[@]}" fuzz --target inductor && says 'an env/bin/python.* cannot import torch'
  exits 0 "an env/bin/python" -c 'import lockstep, lockstep_adapter; print(lockstep.check)'
  exits 0 "an env/bin/python" -c 'import lockstep.command as c; print(c.find_command())' && says /bin/lockstep
  exits 0 ls "an env"/lib/*/site-packages/lockstep{,_adapter}/py.typed

  local version
  exits 0 "${alone[@]}" --version && read -r _ version _ <<<"$output"
  exits 0 "an env/bin/pip" show lockstep && says "^Version: $version$"
  exits 0 basename "$wheel" && says "^lockstep-$version-"
  exits 0 grep "^    version = \"$version\"" "$root/MODULE.bazel"
  exits 0 grep "^  version: \"$version\"" "$root/recipe/recipe.yaml"
}

test_needs_only_glibc_2_28() {
  python3 -m zipfile -e "$wheel" .
  exits 0 llvm-readelf-19 --needed-libs lockstep/bin/lockstep && says 'libc\.so'
  exits 1 grep -vE '[][]|ld-linux|lib(c|m|dl|pthread|rt)\.so' <<<"$output"
  exits 0 llvm-readelf-19 --version-info lockstep/bin/lockstep && says 'GLIBC_2\.2\.5'
  exits 1 grep -E 'GLIBC_2\.(29|[3-9][0-9])' <<<"$output"
}

run_tests
