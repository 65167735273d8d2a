#include "harness/bounds/gemm.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/expr.h"
#include "compiler/reference/primitives.h"
#include "compiler/reference/scalar.h"

#if defined(__x86_64__)
#define LS_VECTORIZED [[gnu::target_clones("avx2", "default")]]
#else
#define LS_VECTORIZED
#endif

namespace lockstep {
namespace {

// A panel of the right operand of this size stays in the cache while all rows pass over it.
constexpr int64_t kPanelRows = 64, kPanelColumns = 256;

// Adds the terms [begin, end) of a[m, k] * b[k, n] to c.
struct Terms {
  int64_t m, k, n, begin, end;
};

template <typename T>
[[gnu::always_inline]] inline void AddTermsOf(const T* __restrict a, const T* __restrict b,
                                              T* __restrict c, const Terms& t) {
  for (int64_t left = 0; left < t.n; left += kPanelColumns) {
    const int64_t right = std::min(left + kPanelColumns, t.n);
    for (int64_t top = t.begin; top < t.end; top += kPanelRows) {
      const int64_t bottom = std::min(top + kPanelRows, t.end);
      for (int64_t i = 0; i < t.m; ++i) {
        T* sums = c + i * t.n;
        int64_t p = top;
        for (; p + 4 <= bottom; p += 4) {
          const T *x = a + i * t.k + p, *y = b + p * t.n;
          for (int64_t j = left; j < right; ++j) {
            sums[j] = sums[j] + x[0] * y[j] + x[1] * y[t.n + j] + x[2] * y[2 * t.n + j] +
                      x[3] * y[3 * t.n + j];
          }
        }
        for (; p < bottom; ++p) {
          for (int64_t j = left; j < right; ++j) sums[j] += a[i * t.k + p] * b[p * t.n + j];
        }
      }
    }
  }
}

LS_VECTORIZED void AddTerms(const float* a, const float* b, float* c, const Terms& t) {
  AddTermsOf(a, b, c, t);
}

LS_VECTORIZED void AddTerms(const double* a, const double* b, double* c, const Terms& t) {
  AddTermsOf(a, b, c, t);
}

template <typename T>
void MultiplyInto(const Tensor& a, const Tensor& b, Tensor& c, int64_t first) {
  const int64_t m = c.shape().end()[-2], k = a.shape().back(), n = c.shape().back();
  const Tensor of_a = MatrixSources(a.shape(), c.shape()),
               of_b = MatrixSources(b.shape(), c.shape());
  for (int64_t i = 0; i < of_a.elements(); ++i) {
    for (const Terms& terms : {Terms{m, k, n, first, k}, Terms{m, k, n, 0, first}}) {
      AddTerms(a.data<T>() + of_a.AsInt(i) * m * k, b.data<T>() + of_b.AsInt(i) * k * n,
               c.mutable_data<T>() + i * m * n, terms);
    }
  }
}

}  // namespace

Tensor MultiplyFloats(const Tensor& a, const Tensor& b, const Shape& result, int64_t first) {
  Tensor c({a.dtype(), result});
  if (c.elements() == 0) return c;
  a.dtype() == DType::kF32 ? MultiplyInto<float>(a, b, c, first)
                           : MultiplyInto<double>(a, b, c, first);
  return c;
}

Tensor Magnitudes(const Tensor& x) {
  Tensor sizes(x.type());
  std::transform(x.data<double>(), x.data<double>() + x.elements(), sizes.mutable_data<double>(),
                 [](double value) { return std::abs(value); });
  return sizes;
}

Tensor Converted(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  Tensor y({dtype, x.shape()});
  if (x.dtype() == DType::kF32 && dtype == DType::kF64) {
    std::copy_n(x.data<float>(), x.elements(), y.mutable_data<double>());
  } else if (x.dtype() == DType::kF64 && dtype == DType::kF32) {
    std::copy_n(x.data<double>(), x.elements(), y.mutable_data<float>());
  } else {
    for (int64_t i = 0; i < x.elements(); ++i)
      y.set_bits(i, ConvertScalar(x.dtype(), dtype, x.bits(i)));
  }
  return y;
}

Tensor BroadcastSources(const Shape& from, const Shape& to) {
  return BroadcastTo(Tensor::OfInts({DType::kI64, from}, AxisRange(0, NumElements(from))), to);
}

Tensor MatrixSources(const Shape& from, const Shape& to) {
  return BroadcastSources({from.begin(), from.end() - 2}, {to.begin(), to.end() - 2});
}

}  // namespace lockstep
