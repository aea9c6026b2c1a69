// Reads snapshots, and trusts nothing in them: any user of the machine may have written the file.
//
// In what it returns, every string but `tree` is a label value, every table keeps the limits of
// layout.h, no two rows of a table share a name other than `other`, no admission exceeds its row's
// totals, and a histogram's bounds rise and match its counts. Every device has a uuid, and each of
// its readings is possible, distinct, and has only the labels of its quantity.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "snapshot/process_id.h"
#include "snapshot/snapshot_generated.h"
#include "snapshot/writer_lock.h"

namespace cupti_exporter {

enum class Rejection { kUnreadable, kNotAFile, kTooLarge, kUnknownFormat, kCorrupt, kOverLimit };

inline constexpr std::array<std::string_view, 6> kRejectionNames = {
    "unreadable", "not_a_file", "too_large", "unknown_format", "corrupt", "over_limit"};

inline constexpr std::size_t kMaxHistogramBounds = 128;
inline constexpr std::size_t kMaxSourceRows = 32;

struct ReadResult {
  std::unique_ptr<wire::SnapshotT> snapshot;  // Null if it was rejected.
  Rejection rejection = Rejection::kCorrupt;
};

// `bytes` must be aligned as the allocator aligns.
ReadResult ParseSnapshot(std::span<const std::uint8_t> bytes);

// Follows no link at the end of `name`, and never blocks on a FIFO.
ReadResult ReadSnapshot(int folder, const std::string& name);

}  // namespace cupti_exporter
