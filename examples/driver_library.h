// The CUDA driver, loaded at run time so that a program builds and starts where there is none.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <stdexcept>
#include <string>

// CUDA_CALL(cuMemAlloc, &memory, bytes) looks the function up once, and throws if it fails.
#define CUDA_CALL(function, ...)                                       \
  [&] {                                                                \
    static const auto found = CUDA_FUNCTION(function);                 \
    cupti_exporter::ThrowUnlessSuccess(found(__VA_ARGS__), #function); \
  }()

// Two steps, so that cuda.h first renames cuMemAlloc to cuMemAlloc_v2.
#define CUDA_FUNCTION(function) CUDA_FUNCTION_BY_SYMBOL(function)
#define CUDA_FUNCTION_BY_SYMBOL(symbol) \
  reinterpret_cast<decltype(&(symbol))>(cupti_exporter::DriverSymbol(#symbol))

namespace cupti_exporter {

inline void* DriverLibrary() {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) throw std::runtime_error("no NVIDIA driver (libcuda.so.1) is installed");
  return library;
}

inline void* DriverSymbol(const char* name) {
  void* symbol = dlsym(DriverLibrary(), name);
  if (symbol == nullptr) throw std::runtime_error(std::string("the NVIDIA driver lacks ") + name);
  return symbol;
}

inline void ThrowUnlessSuccess(CUresult result, const char* function) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  CUDA_FUNCTION(cuGetErrorName)(result, &name);
  throw std::runtime_error(std::string(function) + " failed with " +
                           (name != nullptr ? name : "error " + std::to_string(result)));
}

// Makes the first GPU's primary context current on the calling thread.
inline void UseFirstGpu() {
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUDA_CALL(cuInit, 0);
  CUDA_CALL(cuDeviceGet, &device, 0);
  CUDA_CALL(cuDevicePrimaryCtxRetain, &context, device);
  CUDA_CALL(cuCtxSetCurrent, context);
}

}  // namespace cupti_exporter
