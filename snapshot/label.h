#pragma once

#include <string>
#include <string_view>

namespace cupti_exporter {

// Makes any bytes a label value: valid UTF-8 of at most kMaxLabelBytes, cut between characters.
// Broken sequences and control characters become U+FFFD, so the result is safe on a terminal too.
// Applying it twice changes nothing.
std::string ToLabel(std::string_view text);

}  // namespace cupti_exporter
