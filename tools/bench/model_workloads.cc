// Workloads at the sizes that published models give them. The first word of a name says which.

#include "absl/strings/substitute.h"
#include "tools/bench/workloads.h"

namespace lockstep {
namespace {

using absl::Substitute;

Workload Layer(const char* name, std::string kind, std::string graph) {
  return {name, "layers", std::move(kind), std::move(graph) + "\nreturn y"};
}

Workload Linear(const char* name, int rows, int in, int out) {
  return Layer(
      name, "linear",
      Substitute("input x: bf16[$0,$1]\ninput w: bf16[$2,$1]\ny = linear(x, w)", rows, in, out));
}

Workload Matmul(const char* name, const char* left, const char* right) {
  return Layer(name, "matmul",
               Substitute("input x: bf16[$0]\ninput z: bf16[$1]\ny = matmul(x, z)", left, right));
}

Workload Attention(const char* name, const char* kind, const char* queries, const char* keys,
                   const char* mask = "", const char* rest = "") {
  return Layer(name, kind,
               Substitute("input q: $0\ninput k: $1\ninput v: $1\n$2\ny = attention(q, k, v$3)",
                          queries, keys, mask, rest));
}

std::string ConvLine(const std::string& y, const std::string& x, int size, int stride, int groups) {
  return Substitute("$0 = conv($1, $0_w, stride=[$2,$2], low=[$3,$3], high=[$3,$3], groups=$4)\n",
                    y, x, stride, size / 2, groups);
}

Workload Conv(const char* name, int side, int in, int out, int size, int stride, int groups = 1) {
  return Layer(name, absl::StrCat("conv:", stride),
               Substitute("input x: bf16[32,$0,$1,$1]\ninput y_w: bf16[$2,$3,$4,$4]\n", in, side,
                          out, in / groups, size) +
                   ConvLine("y", "x", size, stride, groups));
}

Workload Top(const char* name, const std::string& kind, int rows, int length, int k) {
  return {name, "layers", kind,
          Substitute("input x: f32[$0,$1]\ny, at = topk(x, k=$2)\nreturn y, at", rows, length, k)};
}

// Forward and backward.
Workload Training(const char* name, const char* kind, const char* inputs, const char* shape,
                  const std::string& line) {
  return {name, "training", kind,
          Substitute("$0\ninput dy: bf16[$1]\n$2backward(y, dy)\nreturn y", inputs, shape, line)};
}

constexpr char kMaxPool[] = "size=[3,3], stride=[2,2], low=[1,1], high=[1,1])\n";

constexpr char kEmbeddingGradient[] = R"(
  input table: f32[50257,768] grad
  input tokens: i64[8,1024]
  input dy: f32[8,1024,768]
  y = embedding(table, tokens)
  backward(y, dy)
  return)";

constexpr char kScatterAdd[] = R"(
  input nodes: f32[20000,128]
  input targets: i64[200000,1]
  input messages: f32[200000,128]
  spread = expand(targets, shape=[200000,128])
  y = scatter(nodes, spread, messages, combine="add"))";

// Heads, and the rotary embedding, of the projection $0 with $1 heads.
constexpr char kRotate[] = R"(
  $0_flat = linear(norm1, $0_w)
  $0_split = reshape($0_flat, shape=[1,2048,$1,128])
  $0_heads = permute($0_split, perm=[0,2,1,3])
  $0_low, $0_high = split($0_heads, axis=3, sizes=[64,64])
  $0_negated = neg($0_high)
  $0_turned = concat($0_negated, $0_low, axis=3)
  $0_cos = mul($0_heads, cosines)
  $0_sin = mul($0_turned, sines)
  $0 = add($0_cos, $0_sin))";

// Llama 3 8B, over 2,048 tokens.
std::string LlamaBlock() {
  return absl::StrCat(R"(
    input x: bf16[1,2048,4096]
    input cosines: bf16[2048,128]
    input sines: bf16[2048,128]
    input norm1_w: bf16[4096]
    input q_w: bf16[4096,4096]
    input k_w: bf16[1024,4096]
    input v_w: bf16[1024,4096]
    input out_w: bf16[4096,4096]
    input norm2_w: bf16[4096]
    input gate_w: bf16[14336,4096]
    input up_w: bf16[14336,4096]
    input down_w: bf16[4096,14336]
    norm1 = rms_norm(x, norm1_w))",
                      Substitute(kRotate, "q", 32), Substitute(kRotate, "k", 8), R"(
    v_flat = linear(norm1, v_w)
    v_split = reshape(v_flat, shape=[1,2048,8,128])
    v = permute(v_split, perm=[0,2,1,3])
    attended = attention(q, k, v, causal=true)
    by_token = permute(attended, perm=[0,2,1,3])
    joined = reshape(by_token, shape=[1,2048,4096])
    out = linear(joined, out_w)
    middle = add(x, out)
    norm2 = rms_norm(middle, norm2_w)
    gate = linear(norm2, gate_w)
    up = linear(norm2, up_w)
    active = silu(gate)
    hidden = mul(active, up)
    down = linear(hidden, down_w)
    y = add(middle, down)
    return y)");
}

// In inference, for 32 images.
std::string ResNet50() {
  std::string inputs = "input x: bf16[32,3,224,224]\n", lines;
  int count = 0;
  const auto add = [&](const std::string& op, const std::string& operands) {
    absl::StrAppend(&lines, "v", ++count, " = ", op, "(", operands, ")\n");
    return absl::StrCat("v", count);
  };
  const auto normed = [&](const std::string& x, int in, int out, int size, int stride) {
    const std::string name = absl::StrCat("c", ++count);
    inputs += Substitute("input $0_w: bf16[$1,$2,$3,$3]\n", name, out, in, size);
    for (const char* part : {"scale", "shift", "mean", "variance"})
      inputs += Substitute("input $0_$1: bf16[$2]\n", name, part, out);
    lines += ConvLine(name, x, size, stride, 1);
    return add("batch_norm", Substitute("$0, $0_scale, $0_shift, $0_mean, $0_variance", name));
  };
  const std::string stem = add("relu", normed("x", 3, 64, 7, 2));
  absl::StrAppend(&lines, "pooled = max_pool(", stem, ", ", kMaxPool);
  std::string x = "pooled";
  int in = 64;
  for (auto [width, blocks] : {std::pair(64, 3), {128, 4}, {256, 6}, {512, 3}}) {
    for (int block = 0; block < blocks; ++block, in = 4 * width) {
      const int stride = block == 0 && width > 64 ? 2 : 1;
      std::string y = add("relu", normed(x, in, width, 1, 1));
      y = add("relu", normed(y, width, width, 3, stride));
      y = normed(y, width, 4 * width, 1, 1);
      x = add("relu",
              add("add", y + ", " + (block == 0 ? normed(x, in, 4 * width, 1, stride) : x)));
    }
  }
  x = add("linear", add("mean", x + ", axes=[2,3]") + ", last_w, last_b");
  return absl::StrCat(inputs, "input last_w: bf16[1000,2048]\ninput last_b: bf16[1000]\n", lines,
                      "return ", x);
}

}  // namespace

std::vector<Workload> ModelWorkloads() {
  return {
      Matmul("large_matmul", "4096,4096", "4096,4096"),
      Matmul("odd_matmul", "4093,4099", "4099,4091"),
      Linear("llama_up", 2048, 4096, 14336),
      Linear("llama_down", 2048, 14336, 4096),
      Linear("llama_up_decode", 1, 4096, 14336),
      Linear("llama_down_decode", 16, 14336, 4096),
      Linear("gpt2_logits", 1024, 768, 50257),
      Layer("bert_up", "linear_gelu",
            "input x: f16[8192,768]\ninput w: f16[3072,768]\ninput b: f16[3072]\n"
            "up = linear(x, w, b)\ny = gelu(up)"),
      Matmul("bert_scores", "96,512,64", "96,64,512"),
      Attention("llama_attention", "causal_attention", "bf16[1,32,2048,128]", "bf16[1,8,2048,128]",
                "", ", causal=true"),
      Attention("llama_attention_decode", "attention", "bf16[8,32,1,128]", "bf16[8,8,2048,128]"),
      Attention("gpt2_attention", "causal_attention", "bf16[8,12,1024,64]", "bf16[8,12,1024,64]",
                "", ", causal=true"),
      Attention("bert_attention", "attention", "f16[16,12,512,64]", "f16[16,12,512,64]",
                "input mask: bool[16,1,1,512]", ", mask"),
      Attention("vit_attention", "attention", "f16[64,12,197,64]", "f16[64,12,197,64]"),
      Conv("resnet_stem", 224, 3, 64, 7, 2),
      Conv("resnet_3x3", 28, 128, 128, 3, 1),
      Conv("resnet_3x3_strided", 28, 256, 256, 3, 2),
      Conv("resnet_1x1", 56, 256, 64, 1, 1),
      Conv("resnext_grouped", 56, 128, 128, 3, 1, 32),
      Layer("unet_up", "conv_transpose",
            "input x: bf16[16,256,32,32]\ninput w: bf16[256,128,2,2]\ny = conv_transpose(x, w, "
            "stride=[2,2])"),
      Conv("mobilenet_depthwise", 56, 144, 144, 3, 1, 144),
      Conv("convnext_depthwise", 56, 96, 96, 7, 1, 96),
      Layer("resnet_max_pool", "max_pool",
            absl::StrCat("input x: f32[32,64,112,112]\ny = max_pool(x, ", kMaxPool)),
      Layer("llama_cumsum", "cumsum", "input x: f32[256,32000]\ny = cumsum(x)"),
      {"gpt2_embedding_gradient", "layers", "embedding_backward", kEmbeddingGradient},
      Layer("gcn_scatter_add", "scatter_add", kScatterAdd),
      Top("llama_sort", "sort", 64, 32000, 32000),
      Top("llama_top_50", "top:50", 64, 32000, 50),
      Top("mixtral_router", "top:2", 8192, 8, 2),
      Training("llama_up_training", "linear",
               "input x: bf16[2048,4096] grad\ninput w: bf16[14336,4096] grad", "2048,14336",
               "y = linear(x, w)\n"),
      Training("gpt2_attention_training", "causal_attention",
               "input q: bf16[8,12,1024,64] grad\ninput k: bf16[8,12,1024,64] grad\ninput v: "
               "bf16[8,12,1024,64] grad",
               "8,12,1024,64", "y = attention(q, k, v, causal=true)\n"),
      Training("resnet_3x3_training", "conv:1",
               "input x: bf16[32,128,28,28] grad\ninput y_w: bf16[128,128,3,3] grad",
               "32,128,28,28", ConvLine("y", "x", 3, 1, 1)),
      {"llama_block", "models", "llama_block", LlamaBlock()},
      {"resnet50", "models", "resnet50", ResNet50()},
  };
}

}  // namespace lockstep
