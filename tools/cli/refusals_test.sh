#!/usr/bin/env bash
# Indices that a model's framework refuses, and gates that would gate nothing.
# shellcheck source=tools/testing.sh
source tools/testing.sh

# indices FILE A B: writes an i64[2].
indices() {
  printf 'lockstep 1\nconst i: i64[2] = [%s, %s]\nj = clone(i)\nreturn j\n' "$2" "$3" >indices.case
  lockstep run indices.case --backend reference --out "$1.folder" >/dev/null
  mv "$1.folder/0.npy" "$1"
}

lookup() {
  cat >lookup.case <<'END'
lockstep 1
const table: f32[3] = [10, 20, 30]
input i: i64[2]
y = index_select(table, i)
return y
END
  exits 0 lockstep convert lookup.case -o model.onnx
}

test_an_index_out_of_range_is_an_error_in_a_model_and_in_its_case() {
  lookup
  indices bad.npy 0 3
  indices good.npy -3 -1
  exits 0 lockstep convert model.onnx -o model.case
  exits 0 lockstep convert model.case -o again.case
  for model in model.onnx model.case again.case; do
    for command in run check; do
      exits 2 lockstep "$command" "$model" --input i=bad.npy --backend sim
      says "'Gather' node '.+': the index 3 at \[1\] is out of range; it must be from -3 to 2"
    done
    exits 0 lockstep run "$model" --input i=good.npy --backend sim && says '\[10, 30\]'
    exits 0 lockstep check "$model" --oracle reference
  done
}

test_in_a_case_without_checks_an_index_out_of_range_reads_zero() {
  lookup
  indices bad.npy 0 3
  exits 0 lockstep run lookup.case --input i=bad.npy --backend sim && says '\[10, 0\]'
}

test_made_up_inputs_keep_a_computed_index_in_range() {
  cat >a.case <<'END'
lockstep 1
input i: i64[64]
j = add(i, 2)
check_index(j, low=0, high=3, op="Gather", node="n")
return j
END
  exits 0 lockstep check a.case --oracle reference
  sed -i 's/add(i, 2)/add(i, 4)/' a.case
  exits 2 lockstep check a.case && says "made-up values.*node 'n'"
}

test_a_misspelt_gate_is_an_error_wherever_it_is_given() {
  printf 'lockstep 1\ninput x: f32[4] = 1\ny = neg(x)\nz = exp(y)\nreturn z\n' >a.case
  for gate in '-*/fusoin/*' '-mian/*' '-main/fusion/inline/inline@yy'; do
    exits 2 lockstep check a.case --set "gate=$gate" && says 'matches no site'
    LOCKSTEP_GATE=$gate exits 2 lockstep run a.case && says 'matches no site'
  done
  exits 2 lockstep fuzz --cases 1 --set 'gate=-*/fusoin/*' && says "did you mean 'fusion'"
  exits 2 lockstep run a.case --set dump_pass=simplfy && says "did you mean 'simplify'"
  sed '1a gate -*/fusoin/*' a.case >b.case
  exits 2 lockstep check b.case && says 'matches no site'
  # A reduction may have removed the node that a recorded gate names.
  sed '1a gate -*@gone' a.case >c.case
  exits 0 lockstep check c.case --oracle reference
}

test_every_site_that_is_asked_about_can_be_named() {
  for index in $(seq 40); do
    lockstep gen --seed 1 --index "$index" --nodes 30 -o "$index.case"
    small=(--backend sim --set split_elements=4 --set tile_elements=1 --set autotune=1)
    exits 0 lockstep run "$index.case" "${small[@]}" --set "site_log=$index.sites"
    sed 's/^/+/' "$index.sites" >gate
    exits 0 lockstep run "$index.case" "${small[@]}" --set gate=@gate
  done
}

run_tests
