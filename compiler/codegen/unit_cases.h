// Graphs that take the matrix units' kernels through their corners, for tests on any backend.

#ifndef LOCKSTEP_COMPILER_CODEGEN_UNIT_CASES_H_
#define LOCKSTEP_COMPILER_CODEGEN_UNIT_CASES_H_

#include <string>
#include <vector>

#include "absl/strings/substitute.h"

namespace lockstep {

// Each operand in both orders, at sizes that fill tiles and runs and at sizes that do not.
inline std::vector<std::string> UnitMatmulCases() {
  std::vector<std::string> cases;
  int turn = 0;
  for (auto [m, k, n] : {std::tuple(1, 1, 1),
                         {1, 520, 40},
                         {5, 17, 3},
                         {72, 328, 136},
                         {67, 131, 70},
                         {136, 40, 264},
                         {130, 66, 12}}) {
    for (bool turn_left : {false, true}) {
      for (bool turn_right : {false, true}) {
        cases.push_back(
            absl::Substitute("input a: $0[$1,$2]\ninput b: $0[$3,$4]\ninput c: f32[$5]\n"
                             "x = permute(a, perm=[$6])\nz = permute(b, perm=[$7])\n"
                             "p = matmul(x, z)\nw = cast(p, dtype=f32)\ny = add(w, c)\nreturn y",
                             ++turn % 3 == 0 ? "f16" : "bf16", turn_left ? k : m, turn_left ? m : k,
                             turn_right ? n : k, turn_right ? k : n, n, turn_left ? "1,0" : "0,1",
                             turn_right ? "1,0" : "0,1"));
      }
    }
  }
  for (const char* shapes :
       {"a: f16[3,24,40]\ninput b: f16[40,16]", "a: bf16[2,1,9,80]\ninput b: bf16[3,80,24]"})
    cases.push_back(absl::StrCat("input ", shapes, "\ny = matmul(a, b)\nreturn y"));
  return cases;
}

inline std::vector<std::string> UnitConvolutionCases() {
  constexpr char kConv[] =
      "input x: bf16[$0] $3\ninput w: bf16[$1] $3\ny = $2\nbackward(y)\nreturn y";
  return {
      absl::Substitute(kConv, "2,16,9,9", "24,16,3,3", "conv(x, w, low=[1,1], high=[1,1])", ""),
      absl::Substitute(kConv, "2,8,9,7", "8,8,3,3", "conv(x, w, stride=[2,2], low=[1,1])", "grad"),
      absl::Substitute(kConv, "1,3,20,20", "72,3,7,7", "conv(x, w, stride=[2,2], high=[3,3])", ""),
      absl::Substitute(kConv, "2,32,30", "12,8,5", "conv(x, w, groups=4, dilation=[2])", ""),
      absl::Substitute(kConv, "1,8,5,5", "8,6,2,2", "conv_transpose(x, w, stride=[2,2])", ""),
  };
}

inline std::vector<std::string> UnitAttentionCases() {
  constexpr char kAttention[] =
      "input q: $0[$1]\ninput k: $0[$2]\ninput v: $0[$3]\n$4\ny = attention(q, k, v$5)\nreturn y";
  return {
      absl::Substitute(kAttention, "bf16", "1,1", "1,1", "1,1", "", ""),
      absl::Substitute(kAttention, "f16", "2,5,7", "2,9,7", "9,3", "", ", causal=true, scale=-0.5"),
      absl::Substitute(kAttention, "bf16", "4,200,16", "2,200,16", "2,200,24", "", ", causal=true"),
      absl::Substitute(kAttention, "bf16", "140,128", "272,128", "272,128", "", ", causal=true"),
      absl::Substitute(kAttention, "f16", "270,20", "131,20", "131,80", "", ", causal=true"),
      absl::Substitute(kAttention, "f16", "2,70,80", "2,197,80", "2,197,9",
                       "input m: bool[2,1,197]", ", m"),
      "input q: f16[9,128]\ninput t: f16[128,72]\nk = permute(t, perm=[1,0])\n"
      "y = attention(q, k, k)\nreturn y",
      absl::Substitute(kAttention, "bf16", "33,8", "66,8", "66,8", "input m: bf16[2,33,66]", ", m"),
  };
}

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_CODEGEN_UNIT_CASES_H_
