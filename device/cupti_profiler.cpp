#include "device/cupti_profiler.h"

#include <dlfcn.h>

#include "device/permission.h"
#include "device/unavailable.h"

namespace cupti_exporter {

void* FindInCupti(void* library, const char* symbol) {
  if (void* function = dlsym(library, symbol)) return function;
  throw Unavailable("cupti_too_old", std::string("CUPTI lacks ") + symbol +
                                         "; hardware counters need that of CUDA 12.6 or later");
}

void RequireOfCupti(CUptiResult result, const char* action) {
  const std::string failure =
      std::string("CUPTI cannot ") + action + " (error " + std::to_string(result) + ')';
  switch (result) {
    case CUPTI_SUCCESS:
      return;
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
      throw CountersDenied();
    case CUPTI_ERROR_HARDWARE_BUSY:
    case CUPTI_ERROR_OLD_PROFILER_API_INITIALIZED:
      throw Unavailable("counters_taken",
                        "another program, such as DCGM or Nsight, has the hardware counters; stop "
                        "it (dcgmi profile --pause), or use hardware.source gpm",
                        Unavailable::Outlook::kPassing);
    case CUPTI_ERROR_NOT_SUPPORTED:
    case CUPTI_ERROR_NOT_COMPATIBLE:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED:
    case CUPTI_ERROR_CMP_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_SLI_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_WSL_DEVICE_NOT_SUPPORTED:
      throw Unavailable("not_supported",
                        failure + "; PM sampling needs a whole GPU, of Turing or later");
    default:
      throw Unavailable("cupti_refused",
                        failure +
                            "; it needs libnvperf_host.so and libnvperf_target.so beside it, and "
                            "a version that knows this GPU and driver",
                        Unavailable::Outlook::kPassing);
  }
}

}  // namespace cupti_exporter
