#!/usr/bin/env bash
# An adapter's text stays text, a case does not choose its paths or flags, and its bug reports
# replace nothing of the user's.
source tools/testing.sh

unruly=cmd:$root/harness/adapters/testdata/unruly_adapter.py
export PYTHONPATH=$root/python PYTHONDONTWRITEBYTECODE=1

write_case() { printf '%s\n' 'lockstep 1' "${@:3}" 'input x: f64[2] = [1, 2]' "y = $2" 'return y' >"$1"; }

is_printable() {
  iconv -f UTF-8 -t UTF-8 "$@" >/dev/null
  LC_ALL=C exits 1 grep -aP '[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]|\xe2\x80\xae' "$@"
}

test_the_terminal_and_the_reports() {
  for target in "$unruly" "$unruly raw"; do
    rm -rf run
    exits 1 lockstep fuzz --target "$target" --cases 20 --nodes 1 --ops neg,abs --timeout 20s --out run
    says '2 findings' && says '^crash: exit code 9'
    says '^  version: +\\x1b\[2J\\x07\\u009b\\u202e\\(xff|udcff)😀 <img .*\\n# forged\\x0d$'
    echo "$output" >shown
    for command in config doctor 'check run'; do
      # shellcheck disable=SC2086
      lockstep $command --target "$target" >>shown 2>&1 || true
    done
    lockstep report run --json >report.json || true
    is_printable shown report.json run/{report.html,junit.xml} run/findings/*.{md,case}
    xmllint --noout run/junit.xml
    exits 1 grep '<img' run/report.html
    python3 -c 'import json; assert json.load(open("report.json"))["findings"][0]["target_version"].startswith("\x1b[2J\x07\x9b\u202e")'

    # Outside of code, a bug report has one title and no markup of the adapter's.
    for file in run/findings/*.issue.md; do
      awk '/^```/ && !fence { match($0, /^`+/); fence = substr($0, 1, RLENGTH); next }
           $0 == fence { fence = ""; next } !fence' "$file" | sed 's/```` .* ````//' >prose
      exits 0 grep -c '^# ' prose && says '^1$'
      exits 1 grep -E '<img|[^\]\[a|[^\]`' prose
      exits 0 grep -F '&lt;img src=x&gt; \[a\](b)' prose
    done
  done
}

test_what_a_case_may_set() {
  for setting in flags= unroll=8 level=high passes=a,b linker=gold dump=false; do
    write_case a.case 'add(x, x)' 'target cmd:x' "set $setting"
    exits 0 lockstep check a.case --target "$unruly"
  done
  for setting in flags=-fplugin=x.so flags=1 unroll=8,x dump=true linker=./mine; do
    write_case a.case 'add(x, x)' 'target cmd:x' "set $setting"
    exits 2 lockstep check a.case --target "$unruly" && says "say --set $setting$"
    exits 0 lockstep check a.case --target "$unruly" --set $setting
  done
  exits 1 lockstep fuzz --target "$unruly" --cases 1 --ops neg --no-triage --set flags=-O3
  exits 1 bash -c "$(sed -n 's/^  replay: *//p' <<<"$output")" && says '^FAIL'
}

test_reduce_keeps_what_the_user_wrote() {
  write_case a.case 'neg(x)'
  local reduce=(lockstep reduce a.case --target "$unruly" -o b.case)
  exits 0 "${reduce[@]}"
  exits 0 "${reduce[@]}" && says 'report: +b.repro.py, b.issue.md$'
  sed -i '1i my notes' b.issue.md
  echo mine >b.repro.py
  cat b.issue.md b.repro.py >before
  for _ in 1 2; do
    exits 0 "${reduce[@]}" && says 'report: +b.2.repro.py, b.2.issue.md$'
  done
  cat b.issue.md b.repro.py | cmp - before
}

test_merging_again_keeps_what_the_user_wrote() {
  local fuzz=(lockstep fuzz --target "$unruly" --nodes 1 --ops neg --out run)
  exits 1 "${fuzz[@]}" --cases 1
  exits 1 lockstep merge run --out merged
  sed -i '1i my notes' merged/findings/*.issue.md
  exits 1 "${fuzz[@]}" --cases 2
  exits 1 lockstep merge run --out merged && says '^2 cases'
  exits 0 grep 'my notes' merged/findings/*.issue.md
}

run_tests
