// The cost of a hook: batches of one call, in turn through the job's entry point and the driver's.
#pragma once

#include <string>
#include <vector>

namespace cupti_exporter::bench {

struct PairedCalls {
  bool intercepted = false;               // The two entry points differ.
  std::vector<double> hooked_ns, raw_ns;  // Per call, one for each pair of batches.
};

// `function` is cuCtxGetDevice, cuDevicePrimaryCtxGetState, cuMemcpyHtoDAsync, spaced_launches or
// cuLaunchKernel. Only the last uses more than one thread.
PairedCalls PairCalls(const std::string& function, int threads, double seconds,
                      const std::vector<int>& cores);

}  // namespace cupti_exporter::bench
