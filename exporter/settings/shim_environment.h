// The variables that turn the shim on in a job.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "exporter/settings/configuration.h"

namespace cupti_exporter {

using Variables = std::map<std::string, std::string>;

// Where the shim is in the tree that this program runs from.
std::filesystem::path ShimPath();

// Keeps what this process's own LD_PRELOAD holds. Throws std::runtime_error, with the remedy, if
// the shim is missing or the loader could not be given its path.
Variables ShimEnvironment(const Configuration& configuration, const std::filesystem::path& shim);

}  // namespace cupti_exporter
