#pragma once

#include <string>
#include <vector>

#include "exporter/processes/observation.h"

namespace cupti_exporter {

// The kernel, copy and API tables for a terminal, added up over the processes and their GPUs.
std::string RenderSummary(const std::vector<Process>& processes);

}  // namespace cupti_exporter
