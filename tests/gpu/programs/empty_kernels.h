// Kernels for the programs that use no runtime.
#pragma once

#include <cuda.h>

#include "checkpoint.h"

inline constexpr const char* kEmptyKernels = R"(
.version 7.0
.target sm_50
.address_size 64
.visible .entry from_module() { ret; }
.visible .entry from_library() { ret; }
.visible .entry in_primary() { ret; }
.visible .entry in_created() { ret; }
.visible .entry in_green() { ret; }
)";

// Loads the kernel into the current context.
inline CUfunction LoadKernel(const char* name) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CHECK(cuModuleLoadData(&module, kEmptyKernels));
  CHECK(cuModuleGetFunction(&function, module, name));
  return function;
}

inline void LaunchAndWait(CUfunction function, int times, CUstream stream = nullptr) {
  for (int i = 0; i < times; ++i) {
    CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr));
  }
  CHECK(cuStreamSynchronize(stream));
}
