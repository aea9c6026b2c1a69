#include "exporter/metrics/text_format.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string_view>

namespace cupti_exporter {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;

// The fewest digits that read back as the same number, with counts written out in full.
void AppendNumber(double value, std::string& text) {
  if (!std::isfinite(value)) {
    text += std::isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf";
    return;
  }
  std::array<char, 32> digits{};
  const bool whole = std::abs(value) < 1e18 && value == std::trunc(value);
  const auto result =
      whole ? std::to_chars(digits.begin(), digits.end(), static_cast<std::int64_t>(value))
            : std::to_chars(digits.begin(), digits.end(), value, std::chars_format::general);
  text.append(digits.data(), result.ptr - digits.data());
}

// The first of the labels is preceded by a brace; the caller closes it.
void AppendLabels(const std::vector<ClientMetric::Label>& labels, std::string& text) {
  // Room for the worst case first: this loop writes most of a scrape's bytes.
  std::size_t room = 0;
  for (const auto& [name, value] : labels) room += name.size() + 2 * value.size() + 4;
  const std::size_t start = text.size();
  text.resize(start + room);
  char* out = text.data() + start;
  char separator = '{';
  for (const auto& [name, value] : labels) {
    *out++ = separator;
    separator = ',';
    out = std::copy(name.begin(), name.end(), out);
    *out++ = '=';
    *out++ = '"';
    for (const char c : value) {
      if (c == '"' || c == '\\' || c == '\n') [[unlikely]] {
        *out++ = '\\';
        *out++ = c == '\n' ? 'n' : c;
      } else {
        *out++ = c;
      }
    }
    *out++ = '"';
  }
  text.resize(out - text.data());
}

void AppendSample(std::string_view name, std::string_view suffix, const ClientMetric& metric,
                  double value, std::string& text) {
  text.append(name).append(suffix);
  AppendLabels(metric.label, text);
  text += metric.label.empty() ? " " : "} ";
  AppendNumber(value, text);
  text += '\n';
}

void AppendHistogram(std::string_view name, const ClientMetric& metric, std::string& text) {
  AppendSample(name, "_count", metric, static_cast<double>(metric.histogram.sample_count), text);
  AppendSample(name, "_sum", metric, metric.histogram.sample_sum, text);
  for (const ClientMetric::Bucket& bucket : metric.histogram.bucket) {
    text.append(name).append("_bucket");
    AppendLabels(metric.label, text);
    text += metric.label.empty() ? "{le=\"" : ",le=\"";
    AppendNumber(bucket.upper_bound, text);
    text += "\"} ";
    AppendNumber(static_cast<double>(bucket.cumulative_count), text);
    text += '\n';
  }
}

}  // namespace

std::string_view TypeName(MetricType type) {
  if (type == MetricType::Histogram) return "histogram";
  return type == MetricType::Counter ? "counter" : "gauge";
}

void AppendHeader(std::string_view name, MetricType type, std::string_view help,
                  std::string& text) {
  text.append("# HELP ").append(name).append(" ").append(help).append("\n");
  text.append("# TYPE ").append(name).append(" ").append(TypeName(type)).append("\n");
}

void AppendSeries(std::string_view name, MetricType type, const ClientMetric& series,
                  std::string& text) {
  if (type == MetricType::Histogram) return AppendHistogram(name, series, text);
  AppendSample(name, "", series,
               type == MetricType::Counter ? series.counter.value : series.gauge.value, text);
}

}  // namespace cupti_exporter
