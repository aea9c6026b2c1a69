#include "exporter/metrics/metric.h"

#include <limits>

namespace cupti_exporter {
namespace {

void AddLabel(std::vector<prometheus::ClientMetric::Label>& labels, std::string_view name,
              std::string_view value) {
  if (!value.empty()) labels.push_back({std::string(name), std::string(value)});
}

}  // namespace

void Series::SetProcess(const Process& process) {
  const wire::SnapshotT& snapshot = *process.snapshot;
  shared_labels_.clear();
  AddLabel(shared_labels_, "workload", snapshot.workload);
  AddLabel(shared_labels_, "process", snapshot.process);
  AddLabel(shared_labels_, "pid", std::to_string(snapshot.pid));
  AddLabel(shared_labels_, "process_id", process.id);
  AddLabel(shared_labels_, "run_id", snapshot.run_id);
  AddLabel(shared_labels_, "rank", snapshot.rank);
  process_label_count_ = shared_labels_.size();
}

void Series::SetGpu(const wire::GpuT* gpu) {
  shared_labels_.resize(process_label_count_);
  if (gpu == nullptr) return;
  AddLabel(shared_labels_, "gpu_uuid", gpu->uuid);
  AddLabel(shared_labels_, "gpu", gpu->index);
  AddLabel(shared_labels_, "gpu_instance", gpu->instance);
}

prometheus::ClientMetric& Series::Append(std::initializer_list<std::string_view> labels) {
  prometheus::ClientMetric& metric = family_.metric.emplace_back();
  metric.label.reserve(shared_labels_.size() + labels.size());
  metric.label.assign(shared_labels_.begin(), shared_labels_.end());
  std::size_t position = 0;
  for (const std::string_view value : labels)
    AddLabel(metric.label, own_labels_.at(position++), value);
  return metric;
}

void Series::Add(double value, std::initializer_list<std::string_view> labels) {
  prometheus::ClientMetric& metric = Append(labels);
  (family_.type == kCounter ? metric.counter.value : metric.gauge.value) = value;
}

void Series::Add(const wire::HistogramT& histogram) {
  auto& out = Append({}).histogram;
  const auto& bounds = histogram.upper_bounds_ns;
  for (std::size_t i = 0; i < histogram.counts.size(); ++i) {
    out.sample_count += histogram.counts[i];
    out.bucket.push_back({out.sample_count, i < bounds.size()
                                                ? Seconds(bounds[i])
                                                : std::numeric_limits<double>::infinity()});
  }
  out.sample_sum = Seconds(histogram.sum_ns);
}

}  // namespace cupti_exporter
