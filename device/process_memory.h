#pragma once

#include "device/nvml.h"

namespace cupti_exporter {

inline constexpr std::size_t kMaxListedProcesses = 64;

// Adds the GPU memory of each compute process, whether it runs the shim or not. Past the limit, the
// smallest add up under `other`.
void ReadProcessMemory(nvmlDevice_t device, Readings& readings);

}  // namespace cupti_exporter
