#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "preload/tracing/record.h"

namespace cupti_exporter {

// Removes the records whose end time was overwritten, and returns how many. It reorders the rest.
//
// After tracing is switched off, a graph goes on writing its nodes' end times where its last traced
// launch did. Those records then span all later launches: a 4 µs kernel reads as 65 ms. If CUPTI
// has reused the place meanwhile, some other record suffers instead.
std::size_t RejectFalseRecords(std::vector<Record>& records, std::uint32_t last_disturbed_window);

}  // namespace cupti_exporter
