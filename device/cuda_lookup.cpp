#include "device/cuda_lookup.h"

#include <cuda.h>
#include <dlfcn.h>

#include "device/unavailable.h"
#include "device/uuid.h"

namespace cupti_exporter {
namespace {

template <typename... Arguments>
void AskCuda(const char* symbol, Arguments... arguments) {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  void* function = library != nullptr ? dlsym(library, symbol) : nullptr;
  if (function == nullptr) {
    throw Unavailable(
        "cuda_not_found",
        "libcuda.so.1 was not found; it comes with the NVIDIA driver, and a container "
        "needs `compute` in NVIDIA_DRIVER_CAPABILITIES");
  }
  if (const int error = reinterpret_cast<CUresult (*)(Arguments...)>(function)(arguments...)) {
    throw Unavailable("cuda_refused", std::string(symbol) + " gave error " + std::to_string(error) +
                                          "; try nvidia-smi, and check CUDA_VISIBLE_DEVICES");
  }
}

}  // namespace

int StartCuda() {
  int version = 0;
  AskCuda("cuInit", 0U);
  AskCuda("cuDriverGetVersion", &version);
  return version;
}

int CudaOrdinalOf(const std::string& uuid) {
  StartCuda();
  int count = 0;
  AskCuda("cuDeviceGetCount", &count);
  for (CUdevice device = 0; device < count; ++device) {
    CUuuid found{};
    AskCuda("cuDeviceGetUuid", &found, device);
    if ("GPU-" + FormatUuid(found.bytes) == uuid) return device;
  }
  throw Unavailable("gpu_hidden", "CUDA does not see " + uuid + "; unset CUDA_VISIBLE_DEVICES");
}

}  // namespace cupti_exporter
