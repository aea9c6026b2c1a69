// Removes what dead processes left in a user's subfolder. Only the names of layout.h are ever
// removed, in case `directory` points at the wrong place.
#pragma once

#include <cstddef>
#include <string>

#include "snapshot/clock.h"

namespace cupti_exporter {

// Removes a process's files if none is newer than `before` and no writer holds their lock. Returns
// whether it removed any.
bool RemoveLeftovers(int folder, const std::string& process_id, Nanos before);

// Removes a lease that ran out long ago. Its holder, if it lives, replaces the link every period.
void RemoveOldLease(int folder, const std::string& name, Nanos now);

// What a writer leaves of its user's dead processes. It cannot know an exporter's linger, but an
// exporter that has read a final snapshot no longer needs the file.
struct SweepLimits {
  Nanos longest = 3600 * kSecond;
  Nanos shortest =
      5 * kSecond;  // Even past the caps, so that every exporter sees a final snapshot.
  std::size_t processes = 1000;
  std::size_t bytes = std::size_t{16} << 20;  // A container's /dev/shm has 64 MiB.
  // The work of one sweep.
  std::size_t names = 8192;
  std::size_t removals = 512;
};

// Removes the old, and the oldest past the caps. Returns whether another sweep has more to remove.
bool SweepLeftovers(int folder, Nanos now, const SweepLimits& limits = {});

}  // namespace cupti_exporter
