#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "exporter/metrics/metric.h"

namespace cupti_exporter {

const std::vector<Collector>& Collectors();

using TextSink = std::function<void(std::string_view)>;

// Prometheus's text format, in pieces, so that a compressed scrape never holds its whole text.
void RenderMetrics(const Scrape& scrape, const TextSink& sink);

}  // namespace cupti_exporter
