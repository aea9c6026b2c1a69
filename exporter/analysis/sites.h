// The Python lines of snapshots, as the views show them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "snapshot/snapshot_generated.h"

namespace cupti_exporter::analysis {

using SiteTable = std::vector<std::unique_ptr<wire::SiteT>> wire::SnapshotT::*;

struct SiteShare {
  std::string_view name;
  std::string_view library;
  double amount = 0;  // Nanoseconds, or waits.
  double share = 0;   // Of its table.
};

// Added up over the snapshots, which it points into. The largest comes first, and `other` last.
std::vector<SiteShare> SitesIn(std::span<const wire::SnapshotT* const> snapshots, SiteTable table);

// The lines that have waited for the GPU since start-up, in the same order. Waits are counted by
// line only as a whole, so each amount is the least that the line can have.
std::vector<SiteShare> WaitsAfterStartUp(const wire::SnapshotT& snapshot);

// The snapshot's progress, if that has a line at which the job stands. A launcher has no GPU.
inline const wire::ProgressT* StandsAtSite(const wire::SnapshotT& snapshot) {
  const wire::ProgressT* progress = snapshot.progress.get();
  return progress != nullptr && !progress->site.empty() && !snapshot.gpus.empty() ? progress
                                                                                  : nullptr;
}

struct SiteParts {
  std::string_view file;
  int line;
  std::string_view function;
};

// Nothing for a name that is not like `train.py:107 step`.
std::optional<SiteParts> PartsOf(std::string_view name);

// Such as "train.py:107 step, in dataloader.py:734 __next__".
std::string SiteText(std::string_view name, std::string_view library);

}  // namespace cupti_exporter::analysis
