#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "snapshot/layout.h"

namespace cupti_exporter {

// After one of these, the context fails every call until the process ends.
bool IsFatal(int result);

// Failed calls by entry point and result. Any thread may call it, and none waits.
class ApiErrors {
 public:
  struct Row {
    bool other;  // Past the cap: only `fatal` and `count` mean anything.
    bool fatal;
    std::uint32_t entry_point;
    int result;
    std::uint64_t count;
  };

  void Add(std::uint32_t entry_point, int result);
  std::vector<Row> List() const;

  // Only for the one thread of a forked child.
  void Reset();

 private:
  struct Entry {
    std::atomic<std::uint64_t> key;
    std::atomic<std::uint64_t> count;
  };

  std::array<Entry, kMaxErrorRows - 2> entries_{};
  std::array<std::atomic<std::uint64_t>, 2> other_{};  // By IsFatal.
};

}  // namespace cupti_exporter
