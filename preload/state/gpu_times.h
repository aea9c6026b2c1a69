#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "preload/state/record.h"

namespace cupti_exporter {

inline constexpr std::array<std::uint64_t, 13> kDurationBounds = {
    2'000,     5'000,      10'000,     25'000,      100'000,       250'000,       1'000'000,
    2'500'000, 10'000'000, 25'000'000, 100'000'000, 1'000'000'000, 10'000'000'000};
inline constexpr std::size_t kDurationBuckets = kDurationBounds.size() + 1;

inline std::size_t DurationBucket(std::uint64_t duration) {
  return std::lower_bound(kDurationBounds.begin(), kDurationBounds.end(), duration) -
         kDurationBounds.begin();
}

// Where work overlaps, the time goes to the first of these.
enum class BusyState : std::uint8_t { kCompute, kCommunication, kCopy };
inline constexpr std::size_t kBusyStates = 3;

// Of one GPU's probes so far, how many waited for another process's turn on it.
struct ProbeTally {
  std::uint64_t held_up = 0;
  std::uint64_t all = 0;
};

// What has been measured so far. No total ever falls.
struct GpuTimes {
  struct Gpu {
    std::uint64_t busy_ns = 0;
    std::uint64_t graph_ns = 0;
    std::array<std::uint64_t, kDurationBuckets> kernel_durations{};
    std::array<std::uint64_t, kBusyStates> states_ns{};  // They add up to busy_ns.
  };

  // By ShapeId. The extremes are those of the records. The total may be an estimate, and `count` is
  // the launches that it covers.
  std::vector<Durations> shapes;
  std::map<ShapeId, Durations> undivided;  // The part of a graph's time that no node was given.
  std::vector<float> mean_ns;              // Of its recent records, or 0.
  std::map<std::uint8_t, Gpu> gpus;
  std::uint64_t unaccounted = 0;
};

}  // namespace cupti_exporter
