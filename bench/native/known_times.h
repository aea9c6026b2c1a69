// Jobs that are hard to sample, made of kernels that spin for known times.
#pragma once

#include <map>
#include <string>

namespace cupti_exporter::bench {

// Runs cpu_ahead, mixed_sizes, rare_long, overlap or steady. Returns the true seconds by kernel
// name, and under "busy" where those are known too.
std::map<std::string, double> RunKnownTimes(const std::string& job, double seconds);

}  // namespace cupti_exporter::bench
