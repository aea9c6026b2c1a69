#include "device/chip_counters.h"

#include <utility>

namespace cupti_exporter {

std::vector<const char*> PointersTo(std::span<const std::string> names) {
  std::vector<const char*> pointers;
  pointers.reserve(names.size());
  for (const std::string& name : names) pointers.push_back(name.c_str());
  return pointers;
}

ChipCounters::ChipCounters(void* library, std::string chip, std::vector<std::uint8_t> available)
    : library_(library), chip_(std::move(chip)), available_(std::move(available)) {
  end_host_ = CUPTI_FUNCTION(library_, cuptiProfilerHostDeinitialize);
  CUPTI_PARAMETERS(CUpti_Profiler_Host_Initialize_Params, start, pHostObject);
  start.profilerType = CUPTI_PROFILER_TYPE_PM_SAMPLING;
  start.pChipName = chip_.c_str();
  start.pCounterAvailabilityImage = available_.empty() ? nullptr : available_.data();
  RequireOfCupti(CUPTI_CALL(library_, cuptiProfilerHostInitialize, &start),
                 "load this chip's metrics");
  host_ = start.pHostObject;
}

ChipCounters::~ChipCounters() {
  CUPTI_PARAMETERS(CUpti_Profiler_Host_Deinitialize_Params, end, pHostObject);
  end.pHostObject = host_;
  end_host_(&end);
}

std::vector<std::string> ChipCounters::Chips(void* library) {
  CUPTI_PARAMETERS(CUpti_Profiler_Host_GetSupportedChips_Params, query, ppChipNames);
  RequireOfCupti(CUPTI_CALL(library, cuptiProfilerHostGetSupportedChips, &query), "list its chips");
  return {query.ppChipNames, query.ppChipNames + query.numChips};
}

std::vector<ChipCounters::BaseMetric> ChipCounters::BaseMetrics() const {
  std::vector<BaseMetric> metrics;
  for (const CUpti_MetricType type :
       {CUPTI_METRIC_TYPE_COUNTER, CUPTI_METRIC_TYPE_RATIO, CUPTI_METRIC_TYPE_THROUGHPUT}) {
    CUPTI_PARAMETERS(CUpti_Profiler_Host_GetBaseMetrics_Params, query, numMetrics);
    query.pHostObject = host_;
    query.metricType = type;
    RequireOfCupti(CUPTI_CALL(library_, cuptiProfilerHostGetBaseMetrics, &query), "list metrics");
    for (const char* name : std::span(query.ppMetricNames, query.numMetrics)) {
      metrics.push_back({name, type});
    }
  }
  return metrics;
}

std::string ChipCounters::Description(const BaseMetric& metric) const {
  // CUPTI 12 describes only a complete name.
  const std::string name = metric.name + (metric.type == CUPTI_METRIC_TYPE_COUNTER ? ".sum"
                                          : metric.type == CUPTI_METRIC_TYPE_RATIO
                                              ? ".ratio"
                                              : ".avg.pct_of_peak_sustained_elapsed");
  CUPTI_PARAMETERS(CUpti_Profiler_Host_GetMetricProperties_Params, query, metricType);
  query.pHostObject = host_;
  query.pMetricName = name.c_str();
  const CUptiResult result = CUPTI_CALL(library_, cuptiProfilerHostGetMetricProperties, &query);
  return result == CUPTI_SUCCESS && query.pDescription != nullptr ? query.pDescription : "";
}

std::vector<std::string> ChipCounters::Suffixes(const BaseMetric& metric) const {
  CUPTI_PARAMETERS(CUpti_Profiler_Host_GetSubMetrics_Params, query, ppSubMetrics);
  query.pHostObject = host_;
  query.metricType = metric.type;
  query.pMetricName = metric.name.c_str();
  RequireOfCupti(CUPTI_CALL(library_, cuptiProfilerHostGetSubMetrics, &query), "list suffixes");
  return {query.ppSubMetrics, query.ppSubMetrics + query.numOfSubmetrics};
}

// In a host object of its own: each further addition to one starts a new pass, and a failed one
// spoils it.
std::optional<ChipCounters::Schedule> ChipCounters::Arrange(
    std::span<const std::string> names) const {
  const ChipCounters trial(library_, chip_, available_);
  std::vector<const char*> pointers = PointersTo(names);
  CUPTI_PARAMETERS(CUpti_Profiler_Host_ConfigAddMetrics_Params, add, numMetrics);
  add.pHostObject = trial.host_;
  add.ppMetricNames = pointers.data();
  add.numMetrics = pointers.size();
  if (CUPTI_CALL(library_, cuptiProfilerHostConfigAddMetrics, &add) != CUPTI_SUCCESS) return {};

  constexpr const char* kAction = "arrange the counters";
  CUPTI_PARAMETERS(CUpti_Profiler_Host_GetConfigImageSize_Params, size, configImageSize);
  size.pHostObject = trial.host_;
  RequireOfCupti(CUPTI_CALL(library_, cuptiProfilerHostGetConfigImageSize, &size), kAction);
  std::vector<std::uint8_t> image(size.configImageSize);

  CUPTI_PARAMETERS(CUpti_Profiler_Host_GetConfigImage_Params, fill, pConfigImage);
  fill.pHostObject = trial.host_;
  fill.configImageSize = image.size();
  fill.pConfigImage = image.data();
  RequireOfCupti(CUPTI_CALL(library_, cuptiProfilerHostGetConfigImage, &fill), kAction);

  CUPTI_PARAMETERS(CUpti_Profiler_Host_GetNumOfPasses_Params, count, numOfPasses);
  count.configImageSize = image.size();
  count.pConfigImage = image.data();
  RequireOfCupti(CUPTI_CALL(library_, cuptiProfilerHostGetNumOfPasses, &count), kAction);
  return Schedule{std::move(image), count.numOfPasses};
}

bool ChipCounters::Evaluate(std::span<const std::uint8_t> samples, std::size_t sample,
                            std::span<const char*> names, std::span<double> values) const {
  CUPTI_PARAMETERS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, query, pMetricValues);
  query.pHostObject = host_;
  query.pCounterDataImage = samples.data();
  query.counterDataImageSize = samples.size();
  query.rangeIndex = sample;
  query.ppMetricNames = names.data();
  query.numMetrics = names.size();
  query.pMetricValues = values.data();
  return CUPTI_CALL(library_, cuptiProfilerHostEvaluateToGpuValues, &query) == CUPTI_SUCCESS;
}

}  // namespace cupti_exporter
