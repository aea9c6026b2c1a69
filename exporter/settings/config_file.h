#pragma once

#include <string>

#include "exporter/settings/configuration.h"

namespace cupti_exporter {

// Reads a YAML file, in which a dotted key may also be nested. Throws UsageError with every
// mistake in it, each as FILE:LINE: cause.
SettingTexts ReadConfigFile(const std::string& path);

}  // namespace cupti_exporter
