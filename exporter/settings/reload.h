#pragma once

#include <optional>

#include "exporter/settings/configuration.h"

namespace cupti_exporter {

// Reads the config file again for `serve`, and says on stderr what comes of each change. Returns
// `current` with the changes that need no restart, or nothing if the file is missing or wrong.
std::optional<Configuration> Reload(const Configuration& current, bool devices);

}  // namespace cupti_exporter
