#include "compiler/codegen/wgmma.h"

#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "compiler/base/names.h"

namespace lockstep {
namespace {

constexpr char kFunction[] = R"text(template <int kLeft, int kRight>
LS_FN void Wgmma(Form<$0, kLeft, kRight>, f32 (&d)[$1], $2 a, u64 b, int keep) {
  asm volatile("{.reg .pred p; setp.ne.b32 p, %$3, 0; wgmma.mma_async.sync.aligned.$4 {$5}, $6;}"
               : $7
               : "r"(keep), "n"(kLeft), "n"(kRight), "l"(b), $8);
}
)text";

std::string FunctionFor(const TileProduct& product) {
  const int count = SumLayout(MatrixUnit::kSm90).SumsFor(product.columns);
  const bool own = product.left.memory < 0;
  std::vector<std::string> places, sums;
  for (int i = 0; i < count; ++i) {
    places.push_back(absl::StrCat("%", i));
    sums.push_back(absl::StrCat(R"("+f"(d[)", i, "])"));
  }
  const std::string operands =
      own ? absl::Substitute("{%$0, %$1, %$2, %$3}, %$4, p, 1, 1, %$5", count + 4, count + 5,
                             count + 6, count + 7, count + 3, count + 2)
          : absl::Substitute("%$0, %$1, p, 1, 1, %$2, %$3", count + 4, count + 3, count + 1,
                             count + 2);
  return absl::Substitute(
      kFunction, product.dtype == DType::kBF16, count, own ? "const u32*" : "u64", count,
      absl::Substitute("m64n$0k16.f32.$1.$1", product.columns, NameOf(product.dtype)), Join(places),
      operands, Join(sums), own ? R"("r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]))" : R"("l"(a))");
}

}  // namespace

std::string WgmmaFunctions(const std::vector<Kernel>& kernels) {
  std::set<std::string> functions;
  for (const Kernel& kernel : kernels) {
    if (kernel.unit != MatrixUnit::kSm90) continue;
    for (const TileProduct& product : kernel.products) functions.insert(FunctionFor(product));
  }
  if (functions.empty()) return "";
  return absl::StrCat("\n#if defined(LS_SM_80)\n", absl::StrJoin(functions, "\n"), "#endif\n");
}

}  // namespace lockstep
