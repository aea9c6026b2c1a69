#pragma once

#include <string>

namespace cupti_exporter {

// Loads the CUPTI that the job has or would load, since a second copy under the same soname would
// take its place: `configured` if set, else the one already mapped, else the one in the job's
// Python environment, else the toolkit's. Returns a dlopen handle, or throws Unavailable.
void* LoadCupti(const std::string& configured, int driver_version);

}  // namespace cupti_exporter
