# shellcheck shell=bash
# For tests that drive programs. Each function named test_* runs in a folder of its own, with
# `lockstep` on the PATH, and ends at its first failed check.
root=$PWD
PATH=$root/tools:$PATH

# exits CODE COMMAND...: runs it, and keeps what it printed in $output.
exits() {
  local want=$1 got=0
  shift
  output=$("$@" 2>&1) || got=$?
  [[ $got == "$want" ]] && return
  printf 'line %s: exit code %s, not %s: %s\n%s\n' "${BASH_LINENO[0]}" "$got" "$want" "$*" "$output"
  exit 1
}

# says REGEX: some line of the last output matches.
says() {
  grep -qE -- "$1" <<<"$output" && return
  printf 'line %s: nothing matches %s in:\n%s\n' "${BASH_LINENO[0]}" "$1" "$output"
  exit 1
}

run_tests() {
  local name failed=0
  for name in $(compgen -A function test_); do
    mkdir "$TEST_TMPDIR/$name"
    (
      set -eu
      cd "$TEST_TMPDIR/$name"
      "$name"
    )
    # A condition around the subshell would switch off its `set -e`.
    # shellcheck disable=SC2181
    if (($? == 0)); then echo "ok     $name"; else echo "FAILED $name" && failed=1; fi
  done
  exit $failed
}
