#pragma once

#include <string_view>

#include "device/unavailable.h"

namespace cupti_exporter {

Unavailable CountersDenied();

// Whether the driver is bound to deny this process the hardware counters. Asking CUPTI would cost
// the job 100 MiB first.
bool CountersAreRestricted();

// The same, from the texts of /proc/driver/nvidia/params and /proc/self/status.
bool CountersAreRestricted(std::string_view driver_parameters, std::string_view process_status);

}  // namespace cupti_exporter
