#pragma once

#include "snapshot/snapshot_generated.h"

namespace cupti_exporter {

// Mends its strings and rows, so that they are what reader.h promises. False if it is past mending.
bool NormaliseSnapshot(wire::SnapshotT& snapshot);

}  // namespace cupti_exporter
