// CUPTI's record structs, as of 13.0.
#pragma once

#include <cupti_activity.h>

#include <cstddef>
#include <cstdint>

#include "tests/integration/standin/activity.h"

namespace standin {

CUpti_ActivityKind KindOf(const Activity& activity);

std::size_t RecordSize(CUpti_ActivityKind kind);

void WriteRecord(const Activity& activity, std::uint8_t* destination);

}  // namespace standin
