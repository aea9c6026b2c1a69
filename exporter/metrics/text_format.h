// Prometheus's text format, version 0.0.4, for prometheus-cpp's series.
//
// That library's own TextSerializer sends each character of a label through an ostream, which
// alone takes longer than a whole scrape may. A test holds the two to the same output.
#pragma once

#include <prometheus/client_metric.h>
#include <prometheus/metric_type.h>

#include <string>
#include <string_view>

namespace cupti_exporter {

std::string_view TypeName(prometheus::MetricType type);

void AppendHeader(std::string_view name, prometheus::MetricType type, std::string_view help,
                  std::string& text);

// For counters, gauges and histograms.
void AppendSeries(std::string_view name, prometheus::MetricType type,
                  const prometheus::ClientMetric& series, std::string& text);

}  // namespace cupti_exporter
