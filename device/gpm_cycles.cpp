#include "device/gpm_cycles.h"

#include <algorithm>
#include <cmath>

namespace cupti_exporter {

// The GPU counts in whole periods, but a sample has the time at which the driver collected them.
// The two drift apart, so that every few minutes a sample holds one period more than its time says.
// A counter that runs at a fixed rate, as the memory's cycles do, shows which is right.
double GpmCycles::CountedSeconds(const Amounts& gains, double stamped_ns) const {
  constexpr double kPeriod = 0.1;
  constexpr double kSteadyWithin = 0.002;
  constexpr double kFewestCycles = 1e6;
  const double stamped = stamped_ns / 1e9;
  const double fewer = std::floor(stamped / kPeriod) * kPeriod;
  for (const double seconds : {stamped, fewer, fewer + kPeriod}) {
    for (std::size_t at = 0; at < gains.size(); ++at) {
      if (gains[at] == stamped_ns || gains[at] < kFewestCycles) continue;
      if (std::abs(rates_[at] * seconds - gains[at]) < kSteadyWithin * gains[at]) return seconds;
    }
  }
  return stamped;
}

std::optional<double> GpmCycles::Between(const GpmWords& earlier, const GpmWords& later,
                                         double tensor_active, double seconds) {
  // Between the host's time and a sample's own, which is that of its last period.
  constexpr double kLargestLag = 0.25;
  constexpr double kRounding = 1e-12;
  if (tensor_active <= 0) return std::nullopt;
  Amounts gains{};
  std::ranges::transform(later, earlier, gains.begin(), [](std::uint64_t to, std::uint64_t from) {
    return static_cast<double>(to - from);
  });
  for (std::size_t at = 1; at < gains.size(); ++at) {
    const double span = gains[at - 1] / 1e9;
    const double active = gains[at] * tensor_active;
    const auto is_active = [&](double gain) {
      return std::abs(gain - active) < kRounding * active;
    };
    if (span > 0 && std::abs(span - seconds) < kLargestLag &&
        std::ranges::any_of(gains, is_active)) {
      const double counted = CountedSeconds(gains, gains[at - 1]);
      std::ranges::transform(gains, rates_.begin(), [&](double gain) { return gain / counted; });
      return rates_[at];
    }
  }
  return std::nullopt;
}

}  // namespace cupti_exporter
