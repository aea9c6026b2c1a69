#pragma once

#include <string>
#include <string_view>

#include "snapshot/label.h"

namespace cupti_exporter {

// Any text as one line that is safe on a terminal. Word by word, as ToLabel cuts a long text short.
inline std::string ToPrintable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find_first_of(" /,", 1));
    shown += ToLabel(word);
    text.remove_prefix(word.size());
  }
  return shown;
}

}  // namespace cupti_exporter
