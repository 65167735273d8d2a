#!/usr/bin/env bash
# No command loses a file of the user's, or leaves a temporary one.
source tools/testing.sh

write_case() { printf '%s\n' 'lockstep 1' "${@:2}" >"$1"; }
one_and_three() {
  write_case one.case 'input x: f32[2] = [1, 2]' 'y = neg(x)' 'return y'
  write_case three.case 'input x: f32[2] = [3, 4]' 'y = neg(x)' 'z = abs(x)' 'return y, z, x'
}
is_mine() { exits 0 cat "$@" && [[ $(sort -u <<<"$output") == mine ]]; }
run() { lockstep run "$@" --backend reference; }

test_run_removes_only_its_own_results() {
  one_and_three
  mkdir out && echo mine | tee out/{1,2}.npy >/dev/null
  exits 0 run one.case --out out
  is_mine out/{1,2}.npy
  cp out/0.npy before
  exits 2 run three.case --out out && says 'out/1.npy is in the way'
  is_mine out/{1,2}.npy
  cmp before out/0.npy

  exits 0 run three.case --out again
  exits 0 run three.case --out again
  echo mine >again/2.npy
  cp again/1.npy again/3.npy
  exits 0 run one.case --out again
  [[ $(echo again/*) == 'again/0.npy again/2.npy again/3.npy' ]]
  is_mine again/2.npy
  echo mine >again/0.npy
  exits 2 run one.case --out again
  is_mine again/0.npy
}

test_run_keeps_its_inputs() {
  one_and_three
  exits 0 run three.case --out out
  cp -r out before
  exits 2 run one.case --input x=out/../out/0.npy --out out && says 'never changes its input'
  write_case reads.case 'input x: f32[2] = file("out/0.npy")' 'y = neg(x)' 'return y'
  exits 2 run reads.case --out out && says 'never changes its input'
  diff -r out before
  exits 0 run one.case --input x=out/1.npy --out out
  cmp {out,before}/1.npy
}

test_no_output_is_an_input() {
  one_and_three
  cp one.case before
  ln -s one.case soft.case && ln one.case hard.case && ln -s . here
  for out in one.case ./one.case soft.case hard.case here/one.case new/../one.case; do
    exits 2 lockstep convert one.case -o $out && says 'never changes its input'
    exits 2 lockstep convert soft.case -o $out
    exits 2 lockstep compile one.case -o $out
    exits 2 lockstep gen --bytes one.case -o $out
    exits 2 lockstep reduce one.case --test true -o $out
  done
  exits 2 lockstep run one.case --set site_log=hard.case
  cmp one.case before

  exits 0 run one.case --out out
  cp out/0.npy x.case
  write_case reads.case 'input x: f32[2] = file("x.case")' 'y = neg(x)' 'return y'
  exits 2 lockstep convert reads.case -o x.case
  exits 2 lockstep compile reads.case -o x.case
  exits 2 lockstep reduce reads.case --test true -o x.case
  exits 2 lockstep convert one.case --input x=x.case -o x.case
  cmp out/0.npy x.case
  echo '-*' >terms
  exits 2 lockstep compile one.case --set gate=@terms -o terms
}

test_the_values_beside_a_model() {
  one_and_three
  exits 0 lockstep convert one.case -o m.onnx
  exits 0 lockstep convert three.case -o m.onnx
  exits 0 run m.onnx && says '= \[-3, -4\]'
  write_case bare.case 'input x: f32[2]' 'return x'
  exits 0 lockstep convert bare.case -o m.onnx
  exits 2 run m.onnx && says 'has no value'

  cp m.onnx before
  echo mine >m.onnx.inputs/x.npy
  exits 2 lockstep convert one.case -o m.onnx && says 'x.npy is in the way'
  exits 2 lockstep reduce one.case --test 'touch ran' -o m.onnx
  [[ ! -e ran ]]
  cmp m.onnx before
  exits 0 lockstep convert bare.case -o m.onnx
  is_mine m.onnx.inputs/x.npy
}

test_a_changed_tensor_file_stays() {
  write_case big.case 'input x: f32[70000] = 1' 'return x'
  exits 0 lockstep convert big.case -o b.case
  local file=(b.case.data/*)
  echo mine >"${file[0]}"
  exits 0 lockstep convert big.case -o b.case
  is_mine "${file[0]}"
  exits 0 run b.case
}

test_a_replaced_file_stays_private() {
  one_and_three
  touch b.case && chmod 600 b.case
  exits 0 lockstep convert one.case -o b.case
  [[ $(stat -c %a b.case) == 600 ]]
}

test_a_redirected_output_is_written_through() {
  one_and_three
  echo mine >log
  lockstep compile one.case --emit graph -o /dev/fd/5 5>>log
  exits 0 cat log && says '^mine$' && says 'neg\(x\)'
}

test_reports_replace_only_reports() {
  local stored=$root/golden/formats/run-1
  exits 1 lockstep report "$stored" --out out
  exits 1 lockstep report "$stored" --out out
  for file in junit.xml report.html; do
    mkdir "with-$file" && echo mine >"with-$file/$file"
    exits 2 lockstep report "$stored" --out "with-$file" && says 'in the way'
    is_mine "with-$file"/*
  done
}

test_a_run_takes_over_no_findings() {
  mkdir -p out/findings && echo mine >out/findings/3-simplify.case
  exits 2 lockstep fuzz --cases 1 --out out && says 'in the way'
  exits 2 lockstep merge "$root/golden/formats/run-1" --out out && says 'in the way'
  mv out/findings/{3-simplify.case,notes.partial}
  exits 0 lockstep fuzz --cases 1 --out out
  is_mine out/findings/notes.partial
}

test_a_bisection_by_hand_takes_over_nothing() {
  mkdir lockstep-bisect && echo mine | tee lockstep-bisect/{gate,answers,sites.ir.txt} >/dev/null
  exits 2 lockstep bisect end
  rm lockstep-bisect/answers
  exits 2 lockstep bisect start && says 'gate is in the way'
  is_mine lockstep-bisect/gate
  rm lockstep-bisect/gate
  exits 0 lockstep bisect start
  exits 0 lockstep bisect end
  is_mine lockstep-bisect/sites.ir.txt
}

test_the_cache_trims_only_its_entries() {
  one_and_three
  mkdir -p cache/{{0..9},{a..f}}
  for shard in cache/*; do echo mine >"$shard/my.kernels.txt"; done
  exits 0 lockstep run one.case --backend sim --set cache_dir=cache --set cache_bytes=0
  is_mine cache/{{0..9},{a..f}}/my.kernels.txt
}

use_own_tmpdir() {
  one_and_three
  mkdir tmp && export TMPDIR=$PWD/tmp
}
nothing_is_left() { exits 0 find tmp -mindepth 1 && [[ -z $output ]] || { echo "left: $output" && exit 1; }; }
await() { for _ in {1..1200}; do "$@" && return || sleep 0.05; done && exit 1; }
is_empty() { [[ -z $(ls -A "$1") ]]; }

# It makes temporary files as a compiler does, and then does what its arguments say.
write_messy_program() {
  cat >messy <<END
#!/bin/sh
folder=\$(mktemp -d) && touch "\$folder/file" && chmod 500 "\$folder"
touch "$PWD/started"
$1
END
  chmod +x messy
}

test_no_temporary_file_is_left_by_a_child() {
  use_own_tmpdir
  exits 0 lockstep check one.case
  exits 2 lockstep bisect one.case --oracle reference
  write_messy_program 'kill -SEGV $$'
  exits 3 lockstep check one.case --target cmd:./messy
  nothing_is_left
}

test_no_temporary_file_is_left_by_a_signal() {
  use_own_tmpdir
  write_messy_program 'exec sleep 600'
  # Without job control, a command in the background ignores SIGINT.
  set -m
  for signal in INT TERM HUP KILL; do
    for command in 'run one.case --backend host --set cache=off' 'check one.case --target cmd:./messy'; do
      rm -f started
      mkdir -p bin
      printf '#!/bin/sh\ncase "$*" in *kernels.cc*) exec %s ;; esac\nexec g++ "$@"\n' "$PWD/messy" >bin/c++
      chmod +x bin/c++
      # shellcheck disable=SC2086
      CXX=$PWD/bin/c++ lockstep $command >/dev/null 2>&1 &
      await test -e started
      kill -$signal $!
      wait $! 2>/dev/null && exit 1
      [[ $signal != KILL ]] || await is_empty tmp
      nothing_is_left
    done
  done
}

test_no_temporary_file_is_left_by_a_closed_pipe() {
  use_own_tmpdir
  mkfifo pipe
  exec 5<>pipe 6>pipe 5<&-
  lockstep check one.case >&6 2>/dev/null && exit 1
  nothing_is_left
}

test_a_users_program_keeps_its_tmpdir() {
  use_own_tmpdir
  echo mine >tmp/staged
  # shellcheck disable=SC2016
  exits 0 lockstep reduce one.case -o b.case --test 'cp "$TMPDIR/staged" "$TMPDIR/made" && test -f'
  is_mine tmp/{staged,made}
  rm tmp/{staged,made}
  # Lockstep's own files within it go away, though it is killed at the timeout.
  write_messy_program 'exec sleep 600'
  exits 2 lockstep reduce one.case -o b.case --timeout 1s --test 'lockstep check --target cmd:./messy'
  nothing_is_left
}

run_tests
