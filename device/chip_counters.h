#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "device/cupti_profiler.h"

namespace cupti_exporter {

// What CUPTI knows of one chip's metrics. It needs no GPU. All of it may throw Unavailable.
class ChipCounters {
 public:
  struct BaseMetric {
    std::string name;
    CUpti_MetricType type;
  };

  struct Schedule {
    std::vector<std::uint8_t> image;
    std::size_t passes = 0;
  };

  // `library` is a dlopen handle. `available` narrows the chip's counters to one GPU's.
  ChipCounters(void* library, std::string chip, std::vector<std::uint8_t> available = {});
  ChipCounters(const ChipCounters&) = delete;
  ChipCounters& operator=(const ChipCounters&) = delete;
  ~ChipCounters();

  static std::vector<std::string> Chips(void* library);

  const std::string& chip() const { return chip_; }
  std::vector<BaseMetric> BaseMetrics() const;
  std::string Description(const BaseMetric& metric) const;

  // What completes a base metric's name, such as ".sum".
  std::vector<std::string> Suffixes(const BaseMetric& metric) const;

  // Nothing if a name is unknown or its counter unavailable.
  std::optional<Schedule> Arrange(std::span<const std::string> names) const;

  // The values of one sample. False if CUPTI cannot work them out.
  bool Evaluate(std::span<const std::uint8_t> samples, std::size_t sample,
                std::span<const char*> names, std::span<double> values) const;

 private:
  void* library_;
  std::string chip_;
  std::vector<std::uint8_t> available_;
  CUpti_Profiler_Host_Object* host_ = nullptr;
  decltype(&cuptiProfilerHostDeinitialize) end_host_ = nullptr;  // Looking it up may throw.
};

// The pointers last as long as the names.
std::vector<const char*> PointersTo(std::span<const std::string> names);

}  // namespace cupti_exporter
