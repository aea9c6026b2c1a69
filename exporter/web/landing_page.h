#pragma once

#include <string>
#include <string_view>

#include "exporter/processes/observation.h"

namespace cupti_exporter {

std::string RenderLandingPage(const Observation& observation, std::string_view telemetry_path);

}  // namespace cupti_exporter
