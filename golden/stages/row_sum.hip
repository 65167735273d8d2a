
// 1 blocks, rows of 2 waves x 1 vectors x 32 lanes x 4
extern "C" __global__ void __launch_bounds__(192) k0(const f32* __restrict__ m0, f32* __restrict__ m1) {
  alignas(16) __shared__ f32 m2[6];
  const i32 v0 = threadIdx.x;
  const i32 v3 = u32(v0) / u32(64);
  const i32 v5 = v3 * 200;
  const i32 v6 = u32(v0) % u32(64);
  const i32 v8 = MinInt(v6, 49);
  const i32 v10 = v8 * 4;
  const i32 v11 = v5 + v10;
  const Vector<f32, 4> w12 = *(const Vector<f32, 4>*)(m0 + v11);
  const f32 v12 = w12.lane[0];
  const f32 v13 = w12.lane[1];
  const f32 v14 = w12.lane[2];
  const f32 v15 = w12.lane[3];
  const f32 v16 = v12 + v13;
  const f32 v17 = v14 + v15;
  const f32 v18 = v16 + v17;
  const u8 v20 = v6 < 50;
  const f32 v21 = v20 ? v18 : (-0x0p+0f);
  const f32 v22 = Shuffle(v21, 1);
  const f32 v23 = v21 + v22;
  const f32 v24 = Shuffle(v23, 2);
  const f32 v25 = v23 + v24;
  const f32 v26 = Shuffle(v25, 4);
  const f32 v27 = v25 + v26;
  const f32 v28 = Shuffle(v27, 8);
  const f32 v29 = v27 + v28;
  const f32 v30 = Shuffle(v29, 16);
  const f32 v31 = v29 + v30;
  const i32 v33 = u32(v0) / u32(32);
  const i32 v34 = u32(v0) % u32(32);
  const u8 v36 = v34 == 0;
  if (v36) m2[v33] = v31;
  __syncthreads();
  const i32 v40 = v3 * 2;
  const Vector<f32, 2> w41 = *(const Vector<f32, 2>*)(m2 + v40);
  const f32 v41 = w41.lane[0];
  const f32 v42 = w41.lane[1];
  const f32 v43 = v41 + v42;
  const u8 v44 = v6 == 0;
  if (v44) m1[v3] = v43;
}
LS_EXPORT(k0)
