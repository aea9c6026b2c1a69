#pragma once

#include <string>

#include "device/chip_counters.h"
#include "exporter/commands/commands.h"

namespace cupti_exporter {

// The metrics of the chosen chip, by the CUPTI that a job would get. Throws UsageError, with the
// chips that there are, or another exception if no CUPTI works here.
ChipCounters ChooseChip(const Settings& settings, const ChipChoice& choice);

}  // namespace cupti_exporter
