// The fuzzer's input is a short recording: snapshots back to back. Rates need two of one process,
// and sums need two processes.
#pragma once

#include <string_view>
#include <vector>

#include "snapshot/reader.h"

namespace cupti_exporter::fuzz {

// Those that the reader takes. Each begins four bytes before the format's identifier.
inline std::vector<std::unique_ptr<wire::SnapshotT>> SnapshotsIn(std::string_view input) {
  constexpr int kMostFiles = 6;
  constexpr std::size_t kBeforeIdentifier = 4;
  std::vector<std::unique_ptr<wire::SnapshotT>> snapshots;
  for (int files = 0; files < kMostFiles && !input.empty(); ++files) {
    const std::size_t next = input.find(wire::SnapshotIdentifier(), 2 * kBeforeIdentifier);
    const std::string_view file = input.substr(0, next - kBeforeIdentifier);
    input.remove_prefix(file.size());
    // A copy is aligned, and a read past its end is caught.
    ReadResult result = ParseSnapshot(std::vector<std::uint8_t>(file.begin(), file.end()));
    if (result.snapshot) snapshots.push_back(std::move(result.snapshot));
  }
  return snapshots;
}

}  // namespace cupti_exporter::fuzz
