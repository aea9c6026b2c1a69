// Which CUPTI metrics are sampled, and how their samples become readings.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "device/chip_counters.h"
#include "device/source.h"

namespace cupti_exporter {

struct PlannedCounter {
  enum class Kind {
    kPercent,  // Of a peak. The reading is a ratio, and its total seconds.
    kAmount,   // What happened in the sample. The reading is a rate, and its total the sum.
    kLevel,    // Any other. The reading is its mean.
  };

  std::string name;
  Kind kind;
  ReadingKey key;  // Several counters may add up to one reading.
};

// A set that the hardware can count in one pass.
struct CounterPlan {
  std::vector<PlannedCounter> counters;
  std::vector<std::uint8_t> image;

  std::vector<std::string> names() const;
};

// The counters behind the standard series, as far as this chip has them.
CounterPlan StandardCounters(const ChipCounters& chip);

// Nothing if a name is unknown or the whole needs a second pass.
std::optional<CounterPlan> WithExtras(const ChipCounters& chip, CounterPlan plan,
                                      std::span<const std::string> extras);

// Adds up the samples of one span of time.
class CounterSums {
 public:
  explicit CounterSums(std::span<const PlannedCounter> counters)
      : counters_(counters), sums_(counters.size()) {}

  // One value for each counter. Throws BadSample.
  void Add(double seconds, std::span<const double> values);

  // Nothing if no time was added.
  std::optional<Readings> ToReadings() const;

 private:
  std::span<const PlannedCounter> counters_;
  std::vector<double> sums_;
  double seconds_ = 0;
};

}  // namespace cupti_exporter
