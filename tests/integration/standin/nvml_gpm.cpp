// The stand-in NVML's GPM. The usage at the later of two samples holds for the time between them.
#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>

#include "tests/integration/standin/nvml_device.h"

struct nvmlGpmSample_st {
  std::array<std::uint64_t, 96> words;  // As in driver 580.
  standin::Usage usage;
  bool has_nvlink;
};

namespace standin {
namespace {

constexpr std::size_t kTime = 21;
constexpr std::size_t kCycles = 22;
constexpr std::size_t kTensorCycles = 36;

bool HasGpm(const Part* device) { return Generation(device->gpu) >= 9; }

nvmlReturn_t TakeSample(Part part, std::string_view function, nvmlGpmSample_t sample) {
  if (const nvmlReturn_t error = Admit(&part, function)) return error;
  const bool partitioned = Control(part.gpu, "instances") != 0;
  if (!HasGpm(&part) || partitioned != (part.instance != 0)) return NVML_ERROR_NOT_SUPPORTED;
  if (Control(part.gpu, "gpm_denied") != 0) return NVML_ERROR_NO_PERMISSION;
  *sample = {{}, UsageOf(part), Control(part.gpu, "nvlink") != 0};
  if (Control(part.gpu, "gpm_opaque") == 0)
    sample->words[kTime] = std::chrono::steady_clock::now().time_since_epoch().count();
  return NVML_SUCCESS;
}

// The cycles are a multiple of 100, so that a whole percentage of them is exact.
void CountCycles(const nvmlGpmSample_st& from, nvmlGpmSample_st& to) {
  const double seconds = static_cast<double>(to.words[kTime] - from.words[kTime]) / 1e9;
  const auto hundreds = static_cast<std::uint64_t>(to.usage.sm_cycles * seconds / 100);
  to.words[kCycles] = from.words[kCycles] + hundreds * 100;
  to.words[kTensorCycles] =
      from.words[kTensorCycles] + hundreds * static_cast<std::uint64_t>(to.usage.tensor_active);
}

std::optional<double> GpmValue(unsigned id, const nvmlGpmSample_st& sample) {
  constexpr double kMebibyte = 1 << 20;
  const Usage& usage = sample.usage;
  const bool nvlink = sample.has_nvlink;
  if (id == NVML_GPM_METRIC_SM_UTIL) return usage.sm_active;
  if (id == NVML_GPM_METRIC_SM_OCCUPANCY) return usage.sm_occupancy;
  if (id == NVML_GPM_METRIC_ANY_TENSOR_UTIL) return usage.tensor_active;
  if (id == NVML_GPM_METRIC_DRAM_BW_UTIL) return usage.dram_active;
  if (id == NVML_GPM_METRIC_PCIE_RX_PER_SEC) return usage.receive / kMebibyte;
  if (id == NVML_GPM_METRIC_PCIE_TX_PER_SEC) return usage.transmit / kMebibyte;
  if (id == NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC && nvlink) return usage.receive / kMebibyte;
  if (id == NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC && nvlink) return usage.transmit / kMebibyte;
  return std::nullopt;
}

}  // namespace

extern "C" {

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t* support) {
  return Answer(AdmitWhole(device, __func__), &support->isSupportedDevice, HasGpm(device));
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t* sample) {
  *sample = new nvmlGpmSample_st{};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample) {
  delete sample;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t sample) {
  return TakeSample(*device, __func__, sample);
}

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t device, unsigned instance, nvmlGpmSample_t sample) {
  return TakeSample({device->gpu, static_cast<int>(instance)}, __func__, sample);
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* query) {
  if (!NvmlIsStarted()) return NVML_ERROR_UNINITIALIZED;
  CountCycles(*query->sample1, *query->sample2);
  for (nvmlGpmMetric_t& metric : std::span(query->metrics, query->numMetrics)) {
    const std::optional<double> value = GpmValue(metric.metricId, *query->sample2);
    metric.nvmlReturn = value ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
    metric.value = value.value_or(0);
  }
  return NVML_SUCCESS;
}

}  // extern "C"
}  // namespace standin
