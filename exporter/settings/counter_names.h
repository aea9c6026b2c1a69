#pragma once

#include <span>
#include <string>
#include <vector>

#include "device/counter_plan.h"

namespace cupti_exporter {

// Why the sampler would refuse these as hardware.counters: a line for each offender, or nothing.
std::vector<std::string> CounterObjections(const ChipCounters& chip, const CounterPlan& standard,
                                           std::span<const std::string> names);

}  // namespace cupti_exporter
