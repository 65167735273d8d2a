#include "tools/bench/workloads.h"

#include <map>

#include "absl/strings/substitute.h"

namespace lockstep {
namespace {

// $0 is a number of rows, $1 their length, and $2 a dtype.
std::string GraphOfKind(const std::string& kind) {
  const std::string x = "input x: $2[$0,$1]\n";
  const std::map<std::string, std::string> graphs = {
      {"bias_gelu", x + "input b: $2[$1]\ns = add(x, b)\ny = gelu(s)\nreturn y"},
      {"softmax", x + "y = softmax(x)\nreturn y"},
      {"layer_norm", x + "input w: $2[$1]\ninput b: $2[$1]\ny = layer_norm(x, w, b)\nreturn y"},
      {"layer_norm_backward", R"(
         input x: $2[$0,$1] grad
         input w: $2[$1] grad
         input b: $2[$1] grad
         input dy: $2[$0,$1]
         y = layer_norm(x, w, b)
         backward(y, dy)
         return)"},
      {"cross_entropy", x + "input t: i64[$0]\ny = cross_entropy(x, t)\nreturn y"},
      {"column_sum", x + "y = sum(x, axes=[0])\nreturn y"},
      {"row_sum", x + "y = sum(x, axes=[1])\nreturn y"},
      {"whole_sum", x + "y = sum(x)\nreturn y"},
      {"transpose_add",
       x + "input z: $2[$1,$0]\nt = permute(x, perm=[1,0])\ny = add(t, z)\nreturn y"},
      {"matmul", x + "input z: $2[$1,$0]\ny = matmul(x, z)\nreturn y"},
  };
  return graphs.at(kind);
}

Workload Sized(const std::string& set, const std::string& kind, const std::string& suffix,
               int64_t rows, int64_t length, const char* dtype = "f32") {
  return {kind + suffix, set, kind, absl::Substitute(GraphOfKind(kind), rows, length, dtype)};
}

// Forward and backward, for 8 sequences of 512 tokens.
constexpr char kGpt2Block[] = R"(
  input x: f32[8,512,768] grad
  input norm1_w: f32[768] grad
  input norm1_b: f32[768] grad
  input qkv_w: f32[2304,768] grad
  input qkv_b: f32[2304] grad
  input out_w: f32[768,768] grad
  input out_b: f32[768] grad
  input norm2_w: f32[768] grad
  input norm2_b: f32[768] grad
  input up_w: f32[3072,768] grad
  input up_b: f32[3072] grad
  input down_w: f32[768,3072] grad
  input down_b: f32[768] grad
  input dy: f32[8,512,768]
  norm1 = layer_norm(x, norm1_w, norm1_b)
  qkv = linear(norm1, qkv_w, qkv_b)
  by_head = reshape(qkv, shape=[8,512,36,64])
  heads = permute(by_head, perm=[0,2,1,3])
  q, k, v = split(heads, axis=1, sizes=[12,12,12])
  attended = attention(q, k, v, causal=true)
  by_token = permute(attended, perm=[0,2,1,3])
  joined = reshape(by_token, shape=[8,512,768])
  out = linear(joined, out_w, out_b)
  middle = add(x, out)
  norm2 = layer_norm(middle, norm2_w, norm2_b)
  up = linear(norm2, up_w, up_b)
  active = gelu(up, approximate="tanh")
  down = linear(active, down_w, down_b)
  y = add(middle, down)
  backward(y, dy)
  return y)";

}  // namespace

std::vector<Workload> Workloads() {
  std::vector<Workload> all = {
      Sized("memory", "bias_gelu", "", 16384, 4096),
      Sized("memory", "bias_gelu", "_bf16", 16384, 4096, "bf16"),
      Sized("memory", "softmax", "", 16384, 4096),
      Sized("memory", "layer_norm", "", 16384, 4096),
      Sized("memory", "layer_norm_backward", "", 16384, 4096),
      Sized("memory", "cross_entropy", "", 8192, 32000),
      Sized("memory", "column_sum", "", 16384, 4096),
      Sized("memory", "transpose_add", "", 8192, 8192),
      Sized("compute", "matmul", "", 4096, 4096),
      {"gpt2_block", "compute", "gpt2_block", kGpt2Block},
      Sized("awkward", "bias_gelu", "_odd", 16381, 4099),
      Sized("awkward", "softmax", "_odd", 16381, 4099),
      Sized("awkward", "layer_norm", "_odd", 65521, 1001),
      Sized("awkward", "cross_entropy", "_odd", 4093, 50257),
      Sized("awkward", "column_sum", "_odd", 16381, 4099),
      Sized("awkward", "transpose_add", "_odd", 8191, 8193),
      Sized("awkward", "softmax", "_short", 4194304, 10),
      Sized("awkward", "layer_norm", "_short", 1048576, 64),
      Sized("awkward", "row_sum", "_short", 4194304, 16),
      Sized("awkward", "softmax", "_long", 64, 1048576),
      Sized("awkward", "layer_norm", "_long", 256, 262144),
      Sized("awkward", "row_sum", "_long", 16, 4000000),
      Sized("awkward", "whole_sum", "", 16384, 4096),
  };
  for (Workload& workload : ModelWorkloads()) all.push_back(std::move(workload));
  return all;
}

}  // namespace lockstep
