#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace cupti_exporter {

// The sys.path of an interpreter, which may be one on PATH. Throws std::runtime_error with a phrase
// that lacks its subject, such as "cannot be run".
std::vector<std::string> ImportFoldersOf(const std::string& python,
                                         std::chrono::nanoseconds patience);

}  // namespace cupti_exporter
