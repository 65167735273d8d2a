#include "compiler/reference/matrix_unit.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <future>
#include <vector>

#include "compiler/ir/tensor.h"
#include "compiler/process/cores.h"

// Real models spend their time in the loops below, which are written so that they vectorise.
#if defined(__x86_64__)
#define LS_VECTORIZED [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define LS_VECTORIZED
#endif

namespace lockstep {
namespace {

// A block of b that stays in the cache while all rows of a pass over it.
constexpr int64_t kColumns = 64, kDepth = 128;
constexpr int64_t kLeastParallelProducts = int64_t{1} << 27;
// The exponent of zero, which is below every sum of two real ones.
constexpr int kNoExponent = -1000;

struct Numbers {
  std::vector<double> values;
  std::vector<int> exponents;  // A subnormal number has that of the least normal one.
};

// A block of a row-major matrix.
Numbers Decode(DType dtype, const uint16_t* first, int64_t rows, int64_t columns, int64_t pitch) {
  const int fraction_bits = Precision(dtype) - 1, bias = (1 << (14 - fraction_bits)) - 1;
  Numbers numbers = {std::vector<double>(rows * columns), std::vector<int>(rows * columns)};
  for (int64_t i = 0, at = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j, ++at) {
      const uint16_t bits = first[i * pitch + j];
      const int magnitude = bits & 0x7fff;
      numbers.values[at] = BitsToDouble(dtype, bits);
      numbers.exponents[at] =
          magnitude == 0 ? kNoExponent : std::max(magnitude >> fraction_bits, 1) - bias;
    }
  }
  return numbers;
}

// One step of a unit for some neighbouring sums: `count` elements of a, and as many rows of b.
struct Step {
  const double *a, *b;
  const int *a_exponents, *b_exponents;
  int64_t count, width;
};

inline double PowerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

inline int ExponentOfSum(double sum) {
  return std::max(static_cast<int>(std::bit_cast<uint64_t>(sum) >> 52 & 0x7ff) - 1023, -126);
}

[[gnu::always_inline]] inline void RaiseToProducts(const Step& s, int* __restrict exponents) {
  for (int64_t k = 0; k < s.count; ++k) {
    for (int64_t j = 0; j < s.width; ++j)
      exponents[j] = std::max(exponents[j], s.a_exponents[k] + s.b_exponents[k * s.width + j]);
  }
}

// Infinities and NaN need no case of their own: they pass through the scaling and the sum.
[[gnu::always_inline]] inline void AddCutProducts(const Step& s, const double* __restrict scales,
                                                  double* __restrict totals, double overflow) {
  for (int64_t k = 0; k < s.count; ++k) {
    for (int64_t j = 0; j < s.width; ++j) {
      double product = s.a[k] * s.b[k * s.width + j];
      if (overflow != 0 && std::fabs(product) >= overflow) product *= INFINITY;
      totals[j] += std::trunc(product * scales[j]);
    }
  }
}

LS_VECTORIZED void StepOnSm90(const Step& s, float* __restrict sums) {
  constexpr uint64_t kBelowF32 = (uint64_t{1} << 29) - 1;
  int exponents[kColumns];
  double scales[kColumns], totals[kColumns];
  for (int64_t j = 0; j < s.width; ++j) exponents[j] = sums[j] == 0 ? -133 : ExponentOfSum(sums[j]);
  RaiseToProducts(s, exponents);
  for (int64_t j = 0; j < s.width; ++j) {
    scales[j] = PowerOfTwo(25 - exponents[j]);
    totals[j] = std::trunc(sums[j] * scales[j]);
  }
  AddCutProducts(s, scales, totals, 0);
  for (int64_t j = 0; j < s.width; ++j) {
    const double exact = totals[j] * PowerOfTwo(exponents[j] - 25);
    const double normal = std::bit_cast<double>(std::bit_cast<uint64_t>(exact) & ~kBelowF32);
    const double subnormal = std::trunc(exact * 0x1p149) * 0x1p-149;
    sums[j] = static_cast<float>(std::fabs(exact) < 0x1p-126 ? subnormal : normal) + 0.0F;
  }
}

LS_VECTORIZED void StepOnCdna3(const Step& s, float* __restrict sums) {
  int exponents[kColumns];
  double scales[kColumns], totals[kColumns] = {};
  std::fill_n(exponents, s.width, 2 * -126);
  RaiseToProducts(s, exponents);
  for (int64_t j = 0; j < s.width; ++j) scales[j] = PowerOfTwo(24 - exponents[j]);
  AddCutProducts(s, scales, totals, 0x1p128);
  for (int64_t j = 0; j < s.width; ++j) {
    const int largest = std::min(std::max(exponents[j], ExponentOfSum(sums[j])), 256);
    const double products = std::floor(totals[j] * PowerOfTwo(7 + exponents[j] - largest));
    const double before = std::floor(sums[j] * PowerOfTwo(24 - largest));
    sums[j] = static_cast<float>((products + before * 0x1p7) * PowerOfTwo(largest - 31)) + 0.0F;
  }
}

// The columns from `column` on, up to kColumns of them.
void MultiplyColumns(MatrixUnit unit, const HalfMatrices& x, const Numbers& a, int64_t column,
                     float* product) {
  const int64_t width = std::min(kColumns, x.n - column), each = unit == MatrixUnit::kSm90 ? 16 : 8;
  for (int64_t first = 0; first < x.k; first += kDepth) {
    const int64_t depth = std::min(kDepth, x.k - first);
    const Numbers b = Decode(x.dtype, x.b + first * x.n + column, depth, width, x.n);
    for (int64_t i = 0; i < x.m; ++i) {
      for (int64_t k = 0; k < depth; k += each) {
        const int64_t at = i * x.k + first + k;
        const Step step = {&a.values[at],           &b.values[k * width],      &a.exponents[at],
                           &b.exponents[k * width], std::min(each, depth - k), width};
        if (unit == MatrixUnit::kSm90) {
          StepOnSm90(step, product + i * x.n + column);
        } else {
          StepOnCdna3(step, product + i * x.n + column);
        }
      }
    }
  }
}

}  // namespace

void MultiplyOnUnit(MatrixUnit unit, const HalfMatrices& x, float* product) {
  constexpr int64_t kRows = 512;
  std::fill_n(product, x.m * x.n, 0.0F);
  const int cores = x.m * x.n * x.k < kLeastParallelProducts ? 1 : UsableCores();
  const int64_t rows = std::clamp<int64_t>((x.m + cores - 1) / cores, 1, kRows);
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t row; (row = next.fetch_add(rows)) < x.m;) {
      HalfMatrices part = x;
      part.m = std::min(rows, x.m - row);
      const Numbers a = Decode(x.dtype, x.a + row * x.k, part.m, x.k, x.k);
      for (int64_t column = 0; column < x.n; column += kColumns)
        MultiplyColumns(unit, part, a, column, product + row * x.n);
    }
  };
  std::vector<std::future<void>> others;
  for (int i = 1; i < cores; ++i) others.push_back(std::async(std::launch::async, work));
  work();
}

}  // namespace lockstep
