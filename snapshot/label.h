#pragma once

#include <string>
#include <string_view>

namespace cupti_exporter {

// Makes any bytes a label value: valid UTF-8 of at most kMaxLabelBytes, cut between characters.
// Broken sequences and control characters become U+FFFD. Applying it twice changes nothing.
std::string ToLabel(std::string_view text);

// Makes any bytes one line for people to read, however long. Beyond what a label loses, the
// characters that break a line or turn the rest of it around become U+FFFD.
std::string ToPrintable(std::string_view text);

// The same for the first character, which it takes off a `text` that is not empty. It allocates
// nothing.
std::string_view TakePrintable(std::string_view& text);

}  // namespace cupti_exporter
