// The kernels, streams and clock that the native loads share. All last until the process ends.
#pragma once

#include <chrono>
#include <cstdint>

#include "examples/driver_library.h"

namespace cupti_exporter::bench {

using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::nanoseconds;
using LaunchFunction = decltype(&cuLaunchKernel);

// `store` writes one word a thread. The two `spin` kernels run for the nanoseconds they are given.
inline constexpr const char* kKernels = R"(
.version 6.3
.target sm_50
.address_size 64

.visible .entry empty() { ret; }

.visible .entry store(.param .u64 words) {
  .reg .u32 block, width, thread;
  .reg .u64 address;
  ld.param.u64 address, [words];
  mov.u32 block, %ctaid.x;
  mov.u32 width, %ntid.x;
  mov.u32 thread, %tid.x;
  mad.lo.u32 thread, block, width, thread;
  mad.wide.u32 address, thread, 4, address;
  st.u32 [address], thread;
  ret;
}

.func wait(.reg .u64 duration) {
  .reg .u64 now, end;
  .reg .pred early;
  mov.u64 now, %globaltimer;
  add.u64 end, now, duration;
again:
  mov.u64 now, %globaltimer;
  setp.lt.u64 early, now, end;
  @early bra again;
  ret;
}

.visible .entry spin_a(.param .u64 nanoseconds) {
  .reg .u64 duration;
  ld.param.u64 duration, [nanoseconds];
  call wait, (duration);
  ret;
}

.visible .entry spin_b(.param .u64 nanoseconds) {
  .reg .u64 duration;
  ld.param.u64 duration, [nanoseconds];
  call wait, (duration);
  ret;
}
)";

inline CUfunction Kernel(const char* name) {
  static CUmodule module = nullptr;
  if (module == nullptr) CUDA_CALL(cuModuleLoadData, &module, kKernels);
  CUfunction kernel = nullptr;
  CUDA_CALL(cuModuleGetFunction, &kernel, module, name);
  return kernel;
}

inline CUstream NewStream() {
  CUstream stream = nullptr;
  CUDA_CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return stream;
}

inline void Synchronize() { CUDA_CALL(cuCtxSynchronize); }

// The entry point that a job gets, which is the shim's when one is loaded.
inline LaunchFunction JobsLaunch() {
  static const LaunchFunction launch = CUDA_FUNCTION(cuLaunchKernel);
  return launch;
}

// Launches a kernel that has no parameters.
inline void LaunchMany(LaunchFunction launch, CUfunction kernel, CUstream stream, int times) {
  for (int i = 0; i < times; ++i) {
    const CUresult result = launch(kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);
    if (result != CUDA_SUCCESS) ThrowUnlessSuccess(result, "cuLaunchKernel");
  }
}

template <typename Work>
double NanosecondsOf(const Work& work) {
  const Clock::time_point start = Clock::now();
  work();
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

inline Clock::time_point After(double seconds) {
  return Clock::now() +
         std::chrono::duration_cast<Nanoseconds>(std::chrono::duration<double>(seconds));
}

// Seconds of a framework's work between two launches.
inline constexpr double kFrameworkPause = 20e-6;

// Not inlined, so that every entry point is timed in the same code.
[[gnu::noinline]] inline void LaunchSpaced(LaunchFunction launch, CUfunction kernel,
                                           CUstream stream, int times) {
  for (int i = 0; i < times; ++i) {
    LaunchMany(launch, kernel, stream, 1);
    for (const Clock::time_point end = After(kFrameworkPause); Clock::now() < end;) {
    }
  }
}

}  // namespace cupti_exporter::bench
