#include "device/gpm.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace cupti_exporter {
namespace {

struct GpmMetric {
  nvmlGpmMetricId_t id;
  wire::Quantity quantity;
  const char* direction = nullptr;  // Only of a rate, which comes in MiB/s. The rest are percent.
};

constexpr std::array<GpmMetric, 8> kGpmMetrics = {{
    {NVML_GPM_METRIC_SM_UTIL, wire::Quantity::sm_active},
    {NVML_GPM_METRIC_SM_OCCUPANCY, wire::Quantity::sm_occupancy},
    {NVML_GPM_METRIC_ANY_TENSOR_UTIL, wire::Quantity::tensor_active},
    {NVML_GPM_METRIC_DRAM_BW_UTIL, wire::Quantity::dram_active},
    {NVML_GPM_METRIC_PCIE_RX_PER_SEC, wire::Quantity::pcie_bytes, "receive"},
    {NVML_GPM_METRIC_PCIE_TX_PER_SEC, wire::Quantity::pcie_bytes, "transmit"},
    {NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC, wire::Quantity::nvlink_bytes, "receive"},
    {NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC, wire::Quantity::nvlink_bytes, "transmit"},
}};

// NVML wants this much between two samples.
constexpr Nanos kShortestGpmSpan = 100 * kMillisecond;
constexpr double kMostLinkRate = 1e13;

GpmWords WordsOf(nvmlGpmSample_t sample) {
  GpmWords words{};
  std::memcpy(words.data(), static_cast<const void*>(sample), sizeof words);
  return words;
}

}  // namespace

void Gpm::FreeSample::operator()(nvmlGpmSample_t sample) const {
  NVML_CALL(nvmlGpmSampleFree, sample);
}

Gpm::Gpm(const DeviceTarget& target) : gpu_(nvml_.Device(target.uuid)) {
  if (!target.instance.empty()) instance_ = std::stoul(target.instance);
  const Unavailable lacking("not_supported",
                            "this GPU or driver has no GPM, which needs Hopper or later");
  nvmlGpmSupport_t support{NVML_GPM_SUPPORT_VERSION, 0};
  if (!Answered(NVML_CALL(nvmlGpmQueryDeviceSupport, gpu_, &support)) ||
      support.isSupportedDevice == 0) {
    throw Unavailable(lacking);
  }
  if (!instance_) NVML_CALL(nvmlDeviceGetMemoryBusWidth, gpu_, &bus_bits_);
  for (OwnedSample* owned : {&earlier_, &later_}) {
    nvmlGpmSample_t sample = nullptr;
    if (NVML_CALL(nvmlGpmSampleAlloc, &sample) != NVML_SUCCESS) throw std::bad_alloc();
    owned->reset(sample);
  }
  const nvmlReturn_t result = Take(earlier_.get());
  taken_at_ = SteadyNow();
  if (result == NVML_ERROR_NOT_SUPPORTED) throw Unavailable(lacking);
  if (result == NVML_ERROR_NO_PERMISSION) {
    throw Unavailable("permission_denied",
                      "NVML denies GPM to this user; under MIG a container needs the monitor "
                      "capability (NVIDIA_MIG_MONITOR_DEVICES=all)");
  }
  if (!Answered(result)) throw BadSample("error", "GPM gave error " + std::to_string(result));
}

nvmlReturn_t Gpm::Take(nvmlGpmSample_t sample) const {
  return instance_ ? NVML_CALL(nvmlGpmMigSampleGet, gpu_, instance_.value_or(0), sample)
                   : NVML_CALL(nvmlGpmSampleGet, gpu_, sample);
}

// Memory transfers on both edges of its clock.
std::optional<double> Gpm::PeakDramRate() const {
  unsigned megahertz = 0;
  if (bus_bits_ == 0 ||
      !Answered(NVML_CALL(nvmlDeviceGetClockInfo, gpu_, NVML_CLOCK_MEM, &megahertz))) {
    return std::nullopt;
  }
  return bus_bits_ / 8.0 * megahertz * 1e6 * 2;
}

std::optional<Readings> Gpm::Read() {
  if (SteadyNow() - taken_at_ < kShortestGpmSpan) return std::nullopt;
  nvmlReturn_t result = Take(later_.get());
  const Nanos now = SteadyNow();
  const double seconds = static_cast<double>(now - std::exchange(taken_at_, now)) / kSecond;

  const auto query = std::make_unique<nvmlGpmMetricsGet_t>();
  query->version = NVML_GPM_METRICS_GET_VERSION;
  query->numMetrics = kGpmMetrics.size();
  query->sample1 = earlier_.get();
  query->sample2 = later_.get();
  for (std::size_t at = 0; at < kGpmMetrics.size(); ++at) {
    query->metrics[at].metricId = kGpmMetrics[at].id;
  }
  if (result == NVML_SUCCESS) result = NVML_CALL(nvmlGpmMetricsGet, query.get());
  if (!Answered(result)) throw BadSample("error", "GPM gave error " + std::to_string(result));
  std::swap(earlier_, later_);

  Readings readings{{{wire::Quantity::counted_time}, {0, seconds}}};
  const auto put = [&](const ReadingKey& key, double mean) {
    readings[key] = {mean, mean * seconds};
  };
  for (std::size_t at = 0; at < kGpmMetrics.size(); ++at) {
    const GpmMetric& metric = kGpmMetrics[at];
    if (!Answered(query->metrics[at].nvmlReturn)) continue;
    const double value = query->metrics[at].value;
    const char* name = wire::EnumNameQuantity(metric.quantity);
    if (metric.direction != nullptr) {
      // The links belong to the whole GPU.
      if (instance_) continue;
      put({metric.quantity, metric.direction}, Plausible(value * (1 << 20), kMostLinkRate, name));
      continue;
    }
    const double ratio = std::min(Plausible(value / 100, kLargestRatio, name), 1.0);
    put({metric.quantity}, ratio);
    if (metric.quantity == wire::Quantity::tensor_active) {
      const std::optional<double> cycles =
          cycles_.Between(WordsOf(query->sample1), WordsOf(query->sample2), value / 100, seconds);
      if (cycles) put({wire::Quantity::sm_cycles}, *cycles);
    }
    if (metric.quantity != wire::Quantity::dram_active) continue;
    if (const auto peak = PeakDramRate()) put({wire::Quantity::dram_bytes, "both"}, ratio * *peak);
  }
  return readings;
}

}  // namespace cupti_exporter
