#pragma once

#include "snapshot/snapshot_generated.h"

namespace cupti_exporter {

// Rows may share one string or table, so a small file that verifies can unpack to gigabytes. This
// counts what unpacking would copy, and holds each table to its limit.
bool FitsAllowance(const wire::Snapshot& snapshot);

}  // namespace cupti_exporter
