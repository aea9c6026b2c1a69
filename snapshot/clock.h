#pragma once

#include <cstdint>
#include <ctime>

namespace cupti_exporter {

using Nanos = std::int64_t;

inline constexpr Nanos kMicrosecond = 1000;
inline constexpr Nanos kMillisecond = 1000 * kMicrosecond;
inline constexpr Nanos kSecond = 1000 * kMillisecond;

inline Nanos ReadClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

inline Nanos SteadyNow() { return ReadClock(CLOCK_MONOTONIC); }

// Also the clock of CUPTI's records.
inline Nanos WallNow() { return ReadClock(CLOCK_REALTIME); }

}  // namespace cupti_exporter
