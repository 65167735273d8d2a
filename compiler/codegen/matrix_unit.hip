// Matrix units: wgmma on Hopper, MFMA on CDNA3, and a model of either on the host. The layouts are
// those of compiler/kernel/tile_product.h.
#if defined(LS_SM_80)
#define LS_SHARED_BLOCK(bytes) extern __shared__ __align__(1024) u8 shared[]
#else
#define LS_SHARED_BLOCK(bytes) alignas(16) __shared__ u8 shared[bytes]
#endif

template <bool kAlongK, int kPanel>
struct Tile {
  static constexpr int kTransposed = !kAlongK;
  const u16* start;

  __device__ u16 At(int line, int k) const {
    const int row = kAlongK ? line : k, column = kAlongK ? k : line;
    return start[column / 64 * kPanel + row * 64 + (column % 64 ^ row % 8 * 8)];
  }
#if defined(LS_SM_80)
  // In units of 16 bytes: where it starts, the step between panels, and that between groups of eight
  // rows. Then the 128-byte swizzle.
  __device__ u64 Describe(int k) const {
    const u32 first = u32(__cvta_generic_to_shared(start)) >> 4 & 0x3fff;
    const u32 skipped = (kAlongK ? k / 64 * kPanel + k % 64 : k * 64) / 8;
    return (first + skipped + ((kAlongK ? 1 : kPanel / 8) << 16)) | (64ull | 1ull << 30) << 32;
  }
#endif
};

// A left tile in registers, before it is rounded.
template <int kCount>
struct Own {
  f32 lane[kCount];
};

template <bool kBF16>
LS_FN u16 NarrowHalf(f32 x) {
  return kBF16 ? NarrowBF16(x) : NarrowF16(x);
}

#if defined(LS_SM_80)

LS_FN void Copy(u16* to, const u16* from, int count) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(u32(__cvta_generic_to_shared(to))),
               "l"(from), "r"(2 * count));
}

LS_FN void EndCopies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int kLeft>
LS_FN void AwaitCopies() {
  asm volatile("cp.async.wait_group %0; fence.proxy.async.shared::cta;" ::"n"(kLeft) : "memory");
}

// Keeps the compiler from moving a use of the sums across the instructions that own them.
template <int kCount>
LS_FN void Pin(f32 (&sums)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

template <int kLeft, typename... Sums>
LS_FN void AwaitProducts(Sums&... sums) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kLeft) : "memory");
  (Pin(sums), ...);
}

// Chooses among the functions named Wgmma, which come with the kernels that need them.
template <bool kBF16, int kLeftTransposed, int kRightTransposed>
struct Form {};

template <bool kCdna3, bool kBF16, int kDepth, bool kFresh, int kCount, typename Left, typename Right>
LS_FN void Multiply(f32 (&sums)[kCount], Left left, Right right) {
  Pin(sums);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int k = 0; k < kDepth; k += 16)
    Wgmma(Form<kBF16, Left::kTransposed, Right::kTransposed>(), sums, left.Describe(k),
          right.Describe(k), !kFresh || k > 0);
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <bool kCdna3, bool kBF16, int kDepth, bool kFresh, int kCount, int kOwn, typename Right>
LS_FN void Multiply(f32 (&sums)[kCount], Own<kOwn> left, Right right) {
  u32 pairs[kOwn / 2];
#pragma unroll
  for (int i = 0; i < kOwn / 2; ++i) {
    const f32 low = left.lane[2 * i], high = left.lane[2 * i + 1];
    if (kBF16) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pairs[i]) : "f"(high), "f"(low));
    if (!kBF16) asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pairs[i]) : "f"(high), "f"(low));
    asm volatile("" ::"r"(pairs[i]) : "memory");
  }
  Pin(sums);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int k = 0; k < kDepth; k += 16)
    Wgmma(Form<kBF16, 0, Right::kTransposed>(), sums, pairs + k / 4, right.Describe(k),
          !kFresh || k > 0);
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

#else

LS_FN void Copy(u16* to, const u16* from, int count) {
  Vector<u16, 8> run = {};
  if (count == 8) {
    run = *(const Vector<u16, 8>*)from;
  } else {
#pragma unroll
    for (int i = 0; i < 7; ++i) run.lane[i] = i < count ? from[i] : 0;
  }
  *(Vector<u16, 8>*)to = run;
}

LS_FN void EndCopies() {}

template <int kLeft>
LS_FN void AwaitCopies() {}

template <int kLeft, typename... Sums>
LS_FN void AwaitProducts(Sums&...) {}

#endif
#if defined(LS_HOST)

template <bool kCdna3>
LS_FN int RowOfSum(int i) {
  const int t = threadIdx.x;
  return kCdna3 ? t / 64 * 16 + t % 16 : t / 32 * 16 + t / 4 % 8 + i / 2 % 2 * 8;
}

template <bool kCdna3>
LS_FN int ColumnOfSum(int i) {
  const int t = threadIdx.x;
  return kCdna3 ? i / 4 * 16 + t / 16 % 4 * 4 + i % 4 : i / 4 * 8 + t % 4 * 2 + i % 2;
}

template <bool kCdna3, bool kBF16, int kDepth, bool kFresh, int kCount, typename Left, typename Right>
LS_FN void Multiply(f32 (&sums)[kCount], Left left, Right right) {
  for (int i = 0; i < kCount; ++i) {
    if (kFresh) sums[i] = 0;
    for (int first = 0; first < kDepth; first += 16) {
      u16 a[16], b[16];
      for (int k = 0; k < 16; ++k) {
        a[k] = left.At(RowOfSum<kCdna3>(i) % 64, first + k);
        b[k] = right.At(ColumnOfSum<kCdna3>(i), first + k);
      }
      sums[i] = (kCdna3 ? AddOnCdna3 : AddOnSm90)(kBF16, a, b, sums[i]);
    }
  }
}

template <bool kCdna3, bool kBF16, int kDepth, bool kFresh, int kCount, int kOwn, typename Right>
LS_FN void Multiply(f32 (&sums)[kCount], Own<kOwn> left, Right right) {
  static u16 rows[256][kDepth];
  struct Gathered {
    u16 At(int line, int k) const { return rows[RowOfSum<kCdna3>(0) / 64 * 64 + line][k]; }
  };
  for (int i = 0; i < kOwn; ++i)
    rows[RowOfSum<kCdna3>(i)][ColumnOfSum<kCdna3>(i)] = NarrowHalf<kBF16>(left.lane[i]);
  __syncthreads();
  Multiply<kCdna3, kBF16, kDepth, kFresh>(sums, Gathered(), right);
  __syncthreads();
}

#elif !defined(LS_SM_80)

typedef short Quad __attribute__((ext_vector_type(4)));
typedef _Float16 HalfQuad __attribute__((ext_vector_type(4)));
typedef float SumQuad __attribute__((ext_vector_type(4)));

// A lane gives MFMA four neighbours along k of one of 16 lines.
template <bool kBF16, bool kAlongK, int kPanel>
LS_FN Quad QuadOf(Tile<kAlongK, kPanel> tile, int first_line, int k) {
  Quad quad;
#pragma unroll
  for (int i = 0; i < 4; ++i)
    quad[i] = tile.At(first_line + threadIdx.x % 16, k + threadIdx.x / 16 % 4 * 4 + i);
  return quad;
}

template <bool kBF16, int kOwn>
LS_FN Quad QuadOf(const Own<kOwn>& own, int, int k) {
  Quad quad;
#pragma unroll
  for (int i = 0; i < 4; ++i) quad[i] = NarrowHalf<kBF16>(own.lane[k / 4 + i]);
  return quad;
}

// MFMA leaves a lane four rows of a column. With the operands swapped those are four columns of a
// row, which is how it takes a left tile. Adding +0 makes every zero positive, as the model has it.
template <bool kCdna3, bool kBF16, int kDepth, bool kFresh, int kCount, typename Left, typename Right>
LS_FN void Multiply(f32 (&sums)[kCount], Left left, Right right) {
  Quad rows[kDepth / 16];
#pragma unroll
  for (int k = 0; k < kDepth; k += 16) rows[k / 16] = QuadOf<kBF16>(left, threadIdx.x / 64 % 4 * 16, k);
#pragma unroll
  for (int i = 0; i < kCount; i += 4) {
    SumQuad quad = {0, 0, 0, 0};
    if (!kFresh) quad = {sums[i], sums[i + 1], sums[i + 2], sums[i + 3]};
#pragma unroll
    for (int k = 0; k < kDepth; k += 16) {
      const Quad a = QuadOf<kBF16>(right, 4 * i, k), b = rows[k / 16];
      quad = kBF16 ? __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, quad, 0, 0, 0)
                   : __builtin_amdgcn_mfma_f32_16x16x16f16((HalfQuad)a, (HalfQuad)b, quad, 0, 0, 0);
    }
#pragma unroll
    for (int lane = 0; lane < 4; ++lane) sums[i + lane] = quad[lane] + 0.0f;
  }
}

#endif
