
// 1 blocks, a loop in each thread
extern "C" __global__ void __launch_bounds__(32) k0(const f32* __restrict__ m0, const f32* __restrict__ m1, const f32* __restrict__ m2, f32* __restrict__ m3) {
  const i32 v0 = threadIdx.x;
  f32 v2 = 0x0p+0f;
  for (i32 v3 = 0; v3 < 3; ++v3) {
    const i32 v5 = MinInt(v0, 3);
    const i32 v7 = u32(v5) / u32(2);
    const i32 v8 = v7 * 3;
    const i32 v9 = v3 + v8;
    const f32 v10 = m0[v9];
    const i32 v11 = u32(v5) % u32(2);
    const i32 v12 = v11 * 3;
    const i32 v13 = v3 + v12;
    const f32 v14 = m1[v13];
    const f32 v15 = FmaF32(v10, v14, v2);
    v2 = v15;
  }
  const i32 v19 = MinInt(v0, 3);
  const i32 v21 = u32(v19) % u32(2);
  const f32 v22 = m2[v21];
  const f32 v23 = v2 + v22;
  const f32 v24 = MaxF32(v23, 0x0p+0f);
  const u8 v26 = v0 < 4;
  if (v26) m3[v19] = v24;
}
LS_EXPORT(k0)
