// A metric is one row of one collector: its name, help and labels, and a function that adds its
// series. Scrapes and docs/metrics.md are both made from these rows.
#pragma once

#include <prometheus/metric_family.h>

#include <functional>
#include <initializer_list>
#include <string_view>
#include <variant>
#include <vector>

#include "exporter/processes/observation.h"

namespace cupti_exporter {

class WorkloadLedger;

struct Scrape {
  const Observation& observation;
  const WorkloadLedger& workloads;
};

inline double Seconds(std::uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

// Adds series to one family, with the labels of the process and GPU in hand.
class Series {
 public:
  Series(prometheus::MetricFamily& family, const std::vector<std::string_view>& own_labels)
      : family_(family), own_labels_(own_labels) {}

  void SetProcess(const Process& process);
  void SetGpu(const wire::GpuT* gpu);  // Null for none.

  // `labels` are the values of the row's own labels. An empty one is left out.
  void Add(double value, std::initializer_list<std::string_view> labels = {});
  void Add(std::uint64_t value, std::initializer_list<std::string_view> labels = {}) {
    Add(static_cast<double>(value), labels);
  }
  void Add(const wire::HistogramT& histogram);

 private:
  prometheus::ClientMetric& Append(std::initializer_list<std::string_view> labels);

  prometheus::MetricFamily& family_;
  const std::vector<std::string_view>& own_labels_;
  std::vector<prometheus::ClientMetric::Label> shared_labels_;
  std::size_t process_label_count_ = 0;
};

using PerScrape = std::function<void(const Scrape&, Series&)>;
using PerProcess = std::function<void(const Scrape&, const Process&, Series&)>;
using PerGpu = std::function<void(const Process&, const wire::GpuT&, Series&)>;

struct Metric {
  std::string_view name;
  prometheus::MetricType type;
  std::vector<std::string_view> labels;
  std::string_view help;
  std::variant<PerScrape, PerProcess, PerGpu> collect;
};

inline constexpr auto kCounter = prometheus::MetricType::Counter;
inline constexpr auto kGauge = prometheus::MetricType::Gauge;
inline constexpr auto kHistogram = prometheus::MetricType::Histogram;

struct Collector {
  std::string_view title;
  std::string_view description;  // Markdown.
  std::vector<Metric> metrics;
};

Collector ProcessCollector();
Collector ActivityCollector();
Collector MemoryCollector();
Collector ApiCollector();
Collector GpuTimeCollector();
Collector WorkloadCollector();
Collector HealthCollector();

}  // namespace cupti_exporter
