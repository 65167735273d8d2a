#!/usr/bin/env bash
# A case is data: it runs no code, touches no file that the command line does not name, and its text
# stays text.
source tools/testing.sh

write_case() { printf '%s\n' 'lockstep 1' "${@:2}" 'input x: f32[2] = [1, 2]' 'y = neg(x)' 'return y' >"$1"; }

test_settings_that_name_files() {
  echo '-*' >terms
  for setting in site_log=marker cache_dir=marker gpu_library=./marker 'gate=+*, @terms'; do
    for line in "set $setting" "vary $setting"; do
      write_case a.case 'oracle reference' "$line"
      for command in check run compile bisect 'reduce -o b.case' 'convert -o b.cc' 'fuzz --cases 1 --mutate'; do
        # shellcheck disable=SC2086
        exits 2 lockstep $command a.case && says "a.case: .* say --set '?${setting%%=*}="
      done
      [[ ! -e marker ]]
      exits 0 lockstep check a.case --set "$setting"
      rm -rf marker
    done
  done
  write_case a.case 'gate @/no/such/file'
  exits 2 lockstep check a.case && says 'say --set gate=@/no/such/file$'
  exits 0 lockstep check a.case --set gate=
  write_case a.case 'target inductor' 'set site_log=marker'
  exits 0 lockstep compile a.case
  [[ ! -e marker ]]

  write_case a.case 'set site_log=marker'
  LOCKSTEP_SITE_LOG=mine exits 2 lockstep compile a.case
  exits 0 lockstep compile a.case --set site_log=mine
  [[ -e mine && ! -e marker ]]
  LOCKSTEP_SITE_LOG=marker exits 0 lockstep compile a.case
  [[ -e marker ]]
}

test_findings_replay() {
  LOCKSTEP_CACHE_DIR=cache exits 1 lockstep fuzz --inject add_zero --set site_log=log --out plain
  exits 1 lockstep check plain
  exits 0 lockstep check plain --inject none --set site_log=log && says '^fixed'

  echo '-*/fusion/*' >'my terms'
  exits 1 lockstep fuzz --inject add_zero --oracle reference --no-triage --set 'gate=@my terms' --set gpu_library=x.so --out run
  exits 1 bash -c "$(sed -n 's/^  replay: *//p' <<<"$output")" && says '^FAIL'
  exits 2 lockstep check run && says "say --set 'gate=@my terms' --set gpu_library=x.so"
}

test_tensors_stay_within_the_folder() {
  write_case a.case
  exits 0 lockstep run a.case --backend reference --out private
  mkdir -p cases/data
  cp private/0.npy cases/data/own.npy
  ln -s ../private/0.npy cases/link.npy
  ln -s ../private cases/linked
  reading() { printf 'lockstep 1\ninput x: f32[2] = file("%s")\nreturn x\n' "$1" >cases/a.case; }
  for path in ../private/0.npy "$PWD/private/0.npy" link.npy linked/0.npy data/../../private/0.npy; do
    reading "$path"
    exits 2 lockstep run cases/a.case --backend reference && says "a.case:2: .*outside the case's folder.*--data"
    for flag in --data=private --data=private/0.npy --input=x=private/0.npy; do
      exits 0 lockstep run cases/a.case --backend reference $flag && says '\[-1, -2\]'
    done
    exits 2 lockstep run cases/a.case --backend reference --data priv
  done
  mkfifo cases/pipe && reading pipe
  exits 2 timeout 60 lockstep run cases/a.case && says 'not a regular file'

  # Under Bazel, each file is a link.
  reading data/own.npy
  mkdir -p runfiles/data
  ln -s "$PWD/cases/a.case" runfiles && ln -s "$PWD/cases/data/own.npy" runfiles/data
  exits 0 lockstep run runfiles/a.case --backend reference

  exits 0 lockstep convert a.case -o cases/m.onnx
  ln -sf "$PWD/private/0.npy" cases/m.onnx.inputs/x.npy
  exits 2 lockstep run cases/m.onnx --backend reference && says 'say --data'
  exits 0 lockstep run cases/m.onnx --backend reference --data private
}

test_a_report_shows_no_file_from_outside_the_run() {
  cp -rL "$root/golden/formats/run-1-timeline" run && chmod -R u+w run
  echo 'a private text' >private
  for file in run/findings/*; do ln -sf "$PWD/private" "$file"; done
  exits 2 lockstep report run && says "outside the run's folder"
  exits 2 lockstep merge run --out merged
}

is_printable() {
  iconv -f UTF-8 -t UTF-8 <<<"$output" >/dev/null
  LC_ALL=C exits 1 grep -aP '[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]|\xe2\x80\xae' <<<"$output"
}

test_names_stay_text() {
  local name='"é\033[2J\302\233\342\200\256\377a\n*/ #error \\"'
  printf '%s\n' 'lockstep 1' "culprit $name $name" "input $name: f32[2] = [-0, 2]" \
    "\"y${name:1} = add($name, 0)" "return \"y${name:1}" >a.case
  exits 0 lockstep run a.case --backend host --set cache=off && says '^yé\\x1b\[2J\\u009b\\u202e\\xffa\\n\*/' && is_printable
  exits 0 lockstep run a.case --backend sim --set dump_pass=dce --json && is_printable
  exits 1 lockstep check a.case --inject add_zero && is_printable
  exits 0 lockstep bisect a.case --inject add_zero && is_printable
  exits 0 lockstep compile a.case --dump all && is_printable
  exits 0 lockstep convert a.case -o b.case
  exits 0 cat b.case && is_printable
  exits 0 diff <(lockstep run a.case --backend sim) <(lockstep run b.case --backend sim)
}

test_a_command_that_is_shown_runs_whatever_its_paths_hold() {
  exits 1 lockstep fuzz --inject add_zero --out $'caf\xe9 \e%s\'"'
  local shown=$output
  is_printable
  exits 1 sh -c "$(sed -n 's/^  replay: *//p' <<<"$shown")" && says '^FAIL'
}

run_tests
