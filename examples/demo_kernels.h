// The demo's kernels, as PTX so that building needs no nvcc. Each takes an array of floats, and
// each thread works on one of them.
#pragma once

namespace cupti_exporter {

inline constexpr const char* kDemoKernels = R"(
.version 6.3
.target sm_50
.address_size 64

.func (.reg .u64 address) element(.reg .u64 values) {
  .reg .u32 block, width, thread;
  mov.u32 block, %ctaid.x;
  mov.u32 width, %ntid.x;
  mov.u32 thread, %tid.x;
  mad.lo.u32 thread, block, width, thread;
  mad.wide.u32 address, thread, 4, values;
  ret;
}

// Bound by memory.
.visible .entry scale_values(.param .u64 values) {
  .reg .u64 address;
  .reg .f32 x;
  ld.param.u64 address, [values];
  call (address), element, (address);
  ld.f32 x, [address];
  mul.f32 x, x, 0.99;
  st.f32 [address], x;
  ret;
}

// Bound by arithmetic: x = 3.7 x (1 - x), 4096 times.
.visible .entry iterate_logistic_map(.param .u64 values) {
  .reg .u64 address;
  .reg .u32 left;
  .reg .f32 x, rest;
  .reg .pred more;
  ld.param.u64 address, [values];
  call (address), element, (address);
  ld.f32 x, [address];
  mov.u32 left, 4096;
again:
  sub.f32 rest, 1.0, x;
  mul.f32 x, x, rest;
  mul.f32 x, x, 3.7;
  sub.u32 left, left, 1;
  setp.ne.u32 more, left, 0;
  @more bra again;
  st.f32 [address], x;
  ret;
}

// Bound by contention: all threads add to the first element.
.visible .entry sum_values(.param .u64 values) {
  .reg .u64 first, address;
  .reg .f32 x;
  ld.param.u64 first, [values];
  call (address), element, (first);
  ld.f32 x, [address];
  red.add.f32 [first], x;
  ret;
}
)";

}  // namespace cupti_exporter
