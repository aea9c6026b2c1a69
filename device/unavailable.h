#pragma once

#include <stdexcept>
#include <string>

namespace cupti_exporter {

// Why something cannot be measured. what() gives the user the cause and the remedy, and `reason` is
// for the state metric.
struct Unavailable : std::runtime_error {
  enum class Outlook { kLasting, kPassing };

  Unavailable(const char* label, const std::string& message, Outlook expected = Outlook::kLasting)
      : std::runtime_error(message), reason(label), outlook(expected) {}

  const char* reason;
  Outlook outlook;
};

}  // namespace cupti_exporter
