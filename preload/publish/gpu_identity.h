#pragma once

#include <string>

#include "preload/hooks/driver.h"

namespace cupti_exporter {

// The labels of a GPU. What cannot be found out is empty.
struct GpuIdentity {
  std::string uuid;
  std::string index;
  std::string instance;
  std::string name;
};

// The index that nvidia-smi shows is NVML's, which CUDA_VISIBLE_DEVICES and CUDA's own ordering do
// not change. NVML is open only during the call.
GpuIdentity IdentifyGpu(const Driver& driver, CUdevice device);

}  // namespace cupti_exporter
