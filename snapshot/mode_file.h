#pragma once

#include <string>

#include "snapshot/settings.h"

namespace cupti_exporter {

// The operator's limit on the mode of every process: a file that holds a mode's name.
struct ModeLimit {
  Mode most = Mode::kExact;  // No limit if the file is missing or empty.
  std::string complaint;     // Why a file that is there sets none.
};

// It follows links, as a ConfigMap needs, and never blocks.
ModeLimit ReadModeFile(const std::string& path);

}  // namespace cupti_exporter
