#!/usr/bin/env bash
# Bisection as users meet it, with `lockstep check` standing in for their program.
source tools/testing.sh

write_case() {
  {
    echo 'lockstep 1'
    printf '%s\n' "$@"
  } >a.case
}

# Answers for the program until the bisection ends.
by_hand() {
  exits 0 lockstep bisect start
  local answer
  for _ in {1..40}; do
    answer=bad
    LOCKSTEP_GATE="@$PWD/lockstep-bisect/gate" LOCKSTEP_SITE_LOG="$PWD/lockstep-bisect/sites" \
      "$@" >/dev/null 2>&1 && answer=good
    output=$(lockstep bisect $answer) || true
    [[ $output == 'Run your program'* ]] || break
  done
}

test_only_changed_lines_are_shown() {
  write_case 'input x: f32[1] = -0' 'y = add(x, 0)' 'between = floor(x)' 'z = mul(y, y)' 'return y, z, between'
  exits 0 lockstep bisect a.case --inject add_zero && says '^    - y: '
  exits 1 grep -q 'floor' <<<"$output"
}

test_by_hand_shows_the_ir() {
  write_case 'input x: f32[1] = -0' 'zero = sub(1, 1)' 'y = add(x, zero)' 'return y'
  by_hand lockstep check a.case --oracle reference --inject add_zero
  says '^culprit: .*add_zero@y'
  says '^    - y: f32\[1\] = add\('
  says 'only with: .*fold@zero'
  exits 0 lockstep bisect end
  exits 1 test -e lockstep-bisect
}

test_the_stage_of_a_program_is_named() {
  local check=(lockstep check a.case --oracle reference)
  write_case 'input x: f32[3] = [1, 2, 3]' 'input i: i64[1] = -1' 'y = gather(x, i, axis=0)' 'return y'
  exits 0 lockstep bisect run --inject gather_no_wrap -- "${check[@]}"
  says '^culprit: lowerings/lower \(no optional decision is needed\)'
  says '^([0-9]|1[012]) probes'
  by_hand "${check[@]}" --inject gather_no_wrap
  says '^culprit: lowerings/lower '

  write_case 'input x: f16[2] = 60000' 'y = mean(x)' 'return y'
  exits 0 lockstep bisect run --inject half_mean_unwidened -- "${check[@]}"
  says '^culprit: decompositions/decompose '

  write_case 'input x: f32[2] grad = [1, 2]' 'v = flip(x)' 'r = reshape(v, shape=[1, 2])' \
    'a = exp(r)' 'b = mul(a, r)' 'backward(b)' 'return b'
  exits 0 lockstep bisect run --inject gradient_overwritten -- "${check[@]}"
  says '^culprit: autograd/differentiate '

  write_case 'input x: f32[3] = [1, 2, 3]' 'y = min(x)' 'return y'
  exits 0 lockstep bisect run --inject idle_lanes_zero -- "${check[@]}"
  says '^culprit: codegen/generate '
}

test_a_site_in_code_generation_shows_its_kernel() {
  write_case 'input x: f32[9] = [1, 2, 3, 4, 5, 6, 7, 8, 9]' 's = slice(x, start=1, stop=9)' \
    'y = neg(s)' 'return y'
  exits 0 lockstep bisect run --inject misaligned_vector -- lockstep check a.case --oracle reference
  says '^culprit: codegen/vectorize at '
  says '^    \+ kernel y: '
}

test_a_compile_stops_where_the_gate_says() {
  write_case 'input x: f32[1] = -0' 'y = add(x, 0)' 'return y'
  local check=(lockstep check a.case --oracle reference --inject add_zero)
  exits 0 "${check[@]}" --set gate=stop=constant_folding
  exits 1 "${check[@]}" --set gate=stop=simplify
  exits 2 "${check[@]}" --set gate=stop=emit && says 'cannot stop after'
  exits 2 lockstep run a.case --set gate=log=ir && says 'needs the setting site_log'
  exits 2 lockstep compile a.case --set gate=stop=cse && says 'stops the compile'
  exits 0 lockstep compile a.case --set gate=stop=source --emit graph && says 'add\('
  exits 2 lockstep bisect a.case --inject add_zero --set gate=stop=simplify && says 'take it out'
}

# Each sample is of a finished bisection, so its last answer is taken back and given again.
test_stored_answers_still_lead_to_their_culprit() {
  local sample last
  for sample in "$root"/golden/formats/bisect-*; do
    cp -rL "$sample" lockstep-bisect
    chmod -R u+w lockstep-bisect
    last=$(tail -n 1 "$sample/answers")
    sed '$d' "$sample/answers" >lockstep-bisect/answers
    tr ' ' '\n' <<<"${last#* }" >lockstep-bisect/sites
    exits 0 lockstep bisect "${last%% *}"
    says '^culprit: .*add_zero@y'
    says 'only with: .*fold@zero'
    says "^$(($(wc -l <"$sample/answers") - 2)) probes"
    exits 0 lockstep bisect end
  done
}

test_damaged_answers_are_refused() {
  mkdir lockstep-bisect
  printf '\xef\xbb\xbflockstep-bisect 2\r\nfrom=\r\nbda main/a/b/c@d\r\n' >lockstep-bisect/answers
  exits 2 lockstep bisect skip && says "answers:3: expected good, bad or skip, found 'bda'"
  printf 'lockstep-bisect 99\nfrom=\n' >lockstep-bisect/answers
  exits 2 lockstep bisect skip && says 'of another version'
}

test_the_score_checks_sites() {
  exits 0 lockstep faults --score --seeds 1 --json add_zero gather_no_wrap
  [[ $(grep -o '"right_site": 1' <<<"$output" | wc -l) == 2 ]]
}

test_a_gradient_that_is_not_computed_has_its_line() {
  write_case 'input x: f32[] = 1' 'y = neg(x)' 'return y' 'expect grad(x) = 1' 'expect y = -1'
  exits 2 lockstep check a.case && says "a.case:5: .*gradient of 'x'"
}

test_run_leaves_no_earlier_results() {
  write_case 'input x: f32[] = 1' 'y = neg(x)' 'z = exp(x)' 'return y, z, x, x'
  exits 0 lockstep run a.case --backend sim --out out
  cp out/0.npy out/2024.npy
  write_case 'input x: f32[]' 'y = neg(x)' 'return y'
  exits 0 lockstep run a.case --backend sim --input x=out/2.npy --out out && says '2.npy is not a result'
  [[ $(echo out/*) == 'out/0.npy out/2.npy out/2024.npy' ]]
}

run_tests
