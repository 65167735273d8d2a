#!/usr/bin/env bash
# The report as a browser and an XML parser see it.
source tools/testing.sh

# look PAGE FUNCTION [WIDTH]: runs one function of report_test.js in the page.
look() {
  if ! type -P chromium >/dev/null; then
    echo "SKIPPED: the checks in a browser, since there is no chromium" >"$TEST_WARNINGS_OUTPUT_FILE"
    return
  fi
  local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update "--host-resolver-rules=MAP * ~NOTFOUND"
    "--user-data-dir=$PWD/profile" "--window-size=${3:-1280},900" --virtual-time-budget=5000)
  ((EUID != 0)) || flags+=(--no-sandbox)
  { cat "$1" && echo '<script>' && cat "$root/tools/cli/report_test.js" && echo "look($2)</script>"; } >probe.html
  HOME=$PWD TMPDIR=/tmp exits 0 chromium "${flags[@]}" --dump-dom "file://$PWD/probe.html"
  output=$(grep -a '^verdict: ' <<<"$output" || echo "$output")
  says '^verdict: sound$'
}

xpath() { exits 0 xmllint --xpath "$1" "$2"; }

test_three_faults() {
  exits 1 lockstep fuzz --seed 6 --cases 200 --inject add_zero,log_exp,gather_no_wrap --out "a run"
  printf 'lockstep suppressions 1\nculprit=lowerings/*\noracle=none\n' >known
  exits 1 lockstep report "a run" --suppress known && says '2 findings and 1 muted'
  look "a run/report.html" threeFaults
  look "a run/report.html" threeFaults 500
  xpath 'concat(count(//failure), /*/@failures, count(//skipped), /*/@tests = count(//testcase))' "a run/junit.xml"
  says '^221true$'
  xpath 'string(//failure)' "a run/junit.xml"
  exits 1 bash -c "$(sed -n 's/^replay: //p' <<<"$output")" && says '^FAIL'
}

# run_with SIGNATURE...: makes `run`, in which one finding is there once for each signature.
run_with() {
  cp -rL "$root/golden/formats/run-1" run
  chmod -R u+w run
  python3 - "$@" <<'END'
import json, pathlib, sys
path = pathlib.Path("run/run.json")
run = json.loads(path.read_text())
findings = run["shards"][0]["findings"]
findings[:] = [
    findings[0] | {"signature": signature, "groups": [f"cause {i}"], "first_case": i}
    for i, signature in enumerate(sys.argv[1:])
]
path.write_text(json.dumps(run))
END
}

test_silent_wrong_results_come_first_under_titles_that_differ() {
  run_with 'flaky: wrong value' 'bits changed within rounding' 'verifier: bad edge' hang \
    'crash: SIGSEGV' 'sign of zero' 'wrong type' 'wrong value' 'wrong value'
  exits 1 lockstep merge run --out merged
  says '^  found: +4 silent wrong results, 1 crash, 1 hang, 1 compiler error, 1 change within rounding, 1 flaky failure$'
  says '^1\. Wrong value in copy_, neg \(f32\), blamed on .*/reorder_for_locality/sink \[case 7\]$'
  local titles
  titles=$(sed -n 's/^[1-9]\. //p' <<<"$output")
  exits 0 diff <(awk -F ' in ' '{print $1}' <<<"$titles") <(printf '%s\n' 'Wrong value' 'Wrong value' \
    'Wrong dtype or shape' 'Wrong sign of zero' 'Crash: SIGSEGV' Hang Error \
    'Bits changed within rounding' 'Flaky: wrong value')
  exits 1 lockstep report run --json && says '"title": "Wrong value in .*\[case 8\]"'
  exits 0 diff <(grep -oP '<h3>\d\. \K.*?(?= in )' run/report.html) <(awk -F ' in ' '{print $1}' <<<"$titles")
  xpath 'string(//testcase[1]/@name)' run/junit.xml && says '^cause 7$'
}

test_text_stays_text() {
  cp -rL "$root/golden/formats/run-1" run
  chmod -R u+w run
  local text='</pre></title></script>]]><img src=x onerror=document.title=1>\&amp;'
  sed -i -E "s#(\"(detail|change|signature|workaround|command|pass|oracle|build)\": \")#\1$text\\\\\"\\\\u001b#" run/run.json
  sed -i "s#\"op/abs/#\"op/$text\\\\\"/#" run/run.json
  sed -i "/^culprit/!s#x3#\"$text\"#g" run/findings/*.case
  exits 1 lockstep report run
  look run/report.html textStaysText
  xpath 'string(//failure/@message)' run/junit.xml && says '<img src=x'
}

test_what_is_missing_is_said() {
  exits 1 env PATH="$root/tools" lockstep report "$root/golden/formats/run-1" --out out
  exits 0 grep 'needs Graphviz' out/report.html
  exits 0 env PATH="$root/tools" lockstep doctor && says '^graphviz +no .*install the package graphviz'
  mkdir lost && cp "$root/golden/formats/run-1/run.json" lost
  exits 1 lockstep report lost --json && says '"html": "lost/report.html"'
  exits 0 grep 'cannot read' lost/report.html
  exits 2 lockstep report out && says 'holds no run'
}

run_tests
