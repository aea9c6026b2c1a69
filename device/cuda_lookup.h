// CUDA for a program that is no CUDA job. It starts the driver, but makes no context.
#pragma once

#include <string>

namespace cupti_exporter {

// The version that the driver supports: 13000 for CUDA 13.0. Throws Unavailable.
int StartCuda();

// CUDA's number for a GPU, by its GPU-... Throws Unavailable.
int CudaOrdinalOf(const std::string& uuid);

}  // namespace cupti_exporter
