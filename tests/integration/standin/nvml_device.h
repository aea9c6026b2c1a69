// What the functions of the stand-in NVML have in common.
#pragma once

#include <nvml.h>

#include "tests/integration/standin/controls.h"

struct nvmlDevice_st : standin::Part {};

namespace standin {

// The error that `function` gives before it does anything, if any. It waits while the GPU stalls.
nvmlReturn_t Admit(const Part* device, std::string_view function);

// The same, for what a MIG instance does not have.
nvmlReturn_t AdmitWhole(const Part* device, std::string_view function);

bool NvmlIsStarted();

template <typename Result, typename Value>
nvmlReturn_t Answer(nvmlReturn_t admission, Result* result, Value value) {
  if (admission == NVML_SUCCESS) *result = static_cast<Result>(value);
  return admission;
}

}  // namespace standin
