#!/usr/bin/env bash
# A run under hardship: limits, a full disk, a second writer, clusters, and what becomes of findings.
source tools/testing.sh

test_shard_comes_from_the_scheduler() {
  local run=(lockstep fuzz --cases 9 --oracle reference)
  slurm() { env SLURM_ARRAY_TASK_{ID="$1",MIN="$2",MAX="$3",STEP="$4",COUNT="$5"} "${run[@]}" "${@:6}"; }
  exits 0 slurm 0 0 3 1 4 && says 'shard 0/4' && says '^3 cases'
  exits 0 slurm 4 1 4 1 4 && says 'shard 3/4' && says '^2 cases'
  exits 0 slurm 15 10 20 5 3 && says 'shard 1/3'
  exits 2 slurm 7 1 7 1 3 && says 'evenly spaced'
  exits 0 slurm 7 1 7 1 3 --shard 0/1 && says '^9 cases'
  JOB_COMPLETION_INDEX=2 JOB_COMPLETIONS=3 exits 0 "${run[@]}" && says 'shard 2/3'
  JOB_COMPLETION_INDEX=2 exits 2 "${run[@]}" && says 'set JOB_COMPLETIONS'
}

test_a_shard_goes_on_after_a_merge_into_its_folder() {
  local run=(lockstep fuzz --oracle reference)
  exits 0 "${run[@]}" --cases 10 --shard 0/2 --out a
  exits 0 "${run[@]}" --cases 10 --shard 1/2 --out b
  exits 0 lockstep merge a b --out b
  exits 0 "${run[@]}" --cases 20 --shard 1/2 --out b && says '^15 cases'
  exits 2 "${run[@]}" --cases 20 --out b && says 'another --shard'
}

test_a_guided_run_repeats_and_keeps_its_corpus() {
  local run=(lockstep fuzz --oracle reference --nodes 2)
  counts() { grep -o '"op/.*' "$1/run.json"; }
  exits 0 "${run[@]}" --cases 7000 --out plain
  exits 0 "${run[@]}" --cases 7000 --guidance on --jobs 1 --out one
  exits 0 "${run[@]}" --cases 5500 --corpus kept --jobs 3 --out three
  exits 0 "${run[@]}" --cases 7000 --corpus kept --jobs 3 --out three
  exits 0 diff <(counts one) <(counts three)
  exits 0 diff -r one/corpus three/corpus
  exits 1 diff <(counts one) <(counts plain)
  exits 0 lockstep check kept --oracle reference
  # What the corpus reaches is not new.
  exits 0 "${run[@]}" --corpus kept --cases 300 --out next
  (($(ls next/corpus | grep -c '^[0-9]') * 4 < $(ls one/corpus | grep -cE '^[12]?[0-9]{1,2}\.')))
  exits 2 "${run[@]}" --out one && says 'another --guidance'
  echo 'y = oops' >kept/broken.case
  exits 2 "${run[@]}" --corpus kept && says 'broken.case'
}

test_shards_merge_their_corpora() {
  local run=(lockstep fuzz --oracle reference --guidance on --cases 20)
  exits 0 "${run[@]}" --shard 0/2 --out a
  exits 0 "${run[@]}" --shard 1/2 --out b
  exits 0 lockstep merge a b --out both
  exits 0 ls both/corpus/0.case both/corpus/1.case
}

test_other_orders_are_held_to_bounds() {
  local run=(lockstep fuzz --set deterministic=false --set autotune=true --oracle config --cases 400)
  exits 0 "${run[@]}" --json --out sound && says '"compared_within_bounds"'
  exits 1 "${run[@]}" --inject idle_lanes_zero --no-triage --out faulty && says '^wrong value'
}

test_cases_share_a_module() {
  local run=(lockstep fuzz --backend host --nodes 3 --cases 40 --oracle "reference,reorder" --no-triage)
  exits 0 "${run[@]}" --json --out sound && says '"joint_module": *(3[0-9]|40)'
  exits 1 "${run[@]}" --inject six_digit_literal --seed 1 --out faulty && says '^wrong bits'
}

test_too_much_memory_is_one_finding() {
  cat >big.case <<'END'
lockstep 1
input x: f32[4096,4096] = 1
y = exp(x)
z = sum(y)
return z
END
  exits 1 lockstep check big.case --oracle reference --memory 32M && says 'crash: out of memory'
  exits 1 lockstep fuzz --cases 3 --nodes 3000 --oracle reference --no-triage --memory 1M --out run
  says '^crash: out of memory .* seen 3 times' && says 'replay: .* --memory 1M' && says '^3 cases'
  exits 1 lockstep check run && says 'crash: out of memory'
  exits 0 lockstep check run/findings/*.case && says '^ok '
  exits 2 lockstep fuzz --memory 8 && says 'like 512M'
}

test_a_full_disk_loses_nothing() {
  local run=(lockstep fuzz --cases 60 --inject "add_zero,gather_no_wrap" --jobs 1 --set cache=off)
  exits 1 "${run[@]}" --out whole
  exits 1 "${run[@]}" --out full --findings 1
  cp full/run.json saved.json
  # No file may grow past 1 KiB.
  (ulimit -f 1 && exits 3 "${run[@]}" --out full && says 'cannot write' && says 'resumes with --out full')
  exits 0 cmp saved.json full/run.json
  touch full/run.json.1.partial
  exits 1 "${run[@]}" --out full && says '^60 cases'
  exits 0 diff -r whole full --exclude run.json
}

test_one_writer_and_ctrl_c() {
  lockstep fuzz --time 10m --jobs 1 --oracle reference --out run >log 2>&1 &
  until [[ -e run/run.json ]]; do sleep 0.1; done
  exits 2 lockstep fuzz --oracle reference --out run && says 'another process'
  exits 0 lockstep report run
  kill -INT $!
  wait $!
  exits 0 grep ' cases* in ' log
  exits 1 grep -P '[\r\e]' log
}

test_what_an_outside_target_records_is_merged_and_shown() {
  cp -rL "$root/golden/formats/run-1-timeline" run
  chmod -R u+w run
  exits 1 lockstep merge run --out own && says 'replay: .* --timeout 90s' && says unfired
  sed -i -e 's/"target": ""/"target": "inductor"/' -e 's/"target_version": ""/"target_version": "torch 9"/' \
    -e 's#"attachments": \[#&"findings/1.repro.py"#' -e 's/"ops": \[\],$/"ops": ["neg"],/' run/run.json
  echo 'print("the script")' >run/findings/1.repro.py
  exits 1 lockstep merge run --out merged && says 'version: +torch 9' && says 'ops: +neg'
  says 'attached: +merged/findings/1.repro.py'
  exits 1 grep -E 'unfired|rules' <<<"$output"
  exits 1 lockstep report merged --json && says '"target_version": "torch 9"' && says '"merged/findings/1.repro.py"'
  exits 0 grep 'the script' merged/report.html
  sed -i 's/"preloaded": \[/&"0123"/' run/run.json
  exits 2 lockstep merge run --out merged && says 'another --preload'
  sed -i 's#findings/1.repro.py#../1.repro.py#' run/run.json
  exits 2 lockstep merge run --out other && says damaged
}

test_promote() {
  exits 1 lockstep fuzz --inject add_zero --out run
  exits 2 lockstep promote run/findings/*.case && says 'give --out DIR'
  mkdir -p golden/findings
  exits 0 lockstep promote run/findings/*.case && says '^golden/findings/add_zero_.*\.case$'
  local case=$output
  exits 0 lockstep promote run/findings/*.case && says "^$case\$"
  exits 0 grep '^expect ' "$case"
  exits 0 "$root/golden/findings_test" "$case"
  LOCKSTEP_INJECT=add_zero exits 1 "$root/golden/findings_test" "$case"
  exits 0 lockstep gen --seed 1 -o other.case
  exits 0 lockstep promote "$case" other.case -o both && says '^both/add_zero' && says '^both/case_'
  exits 2 lockstep promote "$case" other.case -o both.case && says 'need a folder'
  echo mine >mine.case
  exits 2 lockstep promote "$case" -o mine.case && says 'holds something else'
  exits 0 grep -x mine mine.case
  exits 2 lockstep promote run && says 'name one case'
}

# A history in which the build breaks for one commit, and a later commit switches a fault on.
test_git_bisect() {
  exits 1 lockstep fuzz --inject add_zero --out run
  exits 0 lockstep promote run/findings/*.case -o bug.case
  cp "$root/ci/bisect-step" .
  mkdir -p history/tools history/bazel-bin/tools
  cd history
  export GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=test
  git init -q
  printf '#!/bin/sh\n! grep -q broken fault && cp driver bazel-bin/tools/lockstep\n' >tools/bazel
  printf '#!/bin/sh\nLOCKSTEP_INJECT=$(cat fault) exec lockstep "$@"\n' >driver
  chmod +x tools/bazel driver
  git add tools driver
  local number=0 fault
  for fault in '' '' '' broken '' add_zero add_zero add_zero; do
    echo "$fault" >fault
    git add fault
    git commit -q --allow-empty -m "commit $((number += 1))"
  done
  exits 0 git bisect start HEAD HEAD~7
  exits 0 git bisect run ../bisect-step ../bug.case
  exits 0 git log -1 --format=%s bisect/bad && says '^commit 6$'
  exits 0 git bisect log && says '^# skip: .* commit 4$'
  exits 255 ../bisect-step ../missing.case
}

run_tests
