#pragma once

#include <string>
#include <vector>

#include "exporter/metrics/metric.h"

namespace cupti_exporter {

const std::vector<Collector>& Collectors();

// Prometheus's text format, version 0.0.4.
std::string RenderMetrics(const Scrape& scrape);

}  // namespace cupti_exporter
