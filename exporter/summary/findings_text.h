#pragma once

#include <string>

#include "exporter/summary/report.h"

namespace cupti_exporter::summary {

// The summary's last section. What several processes of one run have in common is said once.
std::string RenderFindings(const Report& report);

}  // namespace cupti_exporter::summary
