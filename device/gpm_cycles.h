// The SMs' true clock, from inside GPM's samples.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace cupti_exporter {

// The start of one of NVML's samples, which takes 32 KiB with driver 580.
using GpmWords = std::array<std::uint64_t, 96>;

// Follows the samples of one GPU.
class GpmCycles {
 public:
  // The cycles a second of all SMs together. GPM divides by them, but driver 580 has no metric for
  // them, and the layout of a sample is not public. So this looks for two counters whose ratio is
  // exactly the `tensor_active` that NVML gave, and for a time in front of them that is near
  // `seconds`. Without those, or with idle tensor cores, there is no result.
  std::optional<double> Between(const GpmWords& earlier, const GpmWords& later,
                                double tensor_active, double seconds);

 private:
  using Amounts = std::array<double, GpmWords().size()>;

  double CountedSeconds(const Amounts& gains, double stamped_ns) const;

  Amounts rates_{};  // Of each word, at the last result.
};

}  // namespace cupti_exporter
