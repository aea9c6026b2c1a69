#include <fmt/core.h>

#include "exporter/commands/commands.h"
#include "exporter/settings/config_file.h"
#include "snapshot/label.h"

namespace cupti_exporter {

int CheckConfig(const std::string& path) {
  const SettingTexts values = ReadConfigFile(path);
  fmt::print("{} is valid{}\n", ToLabel(path), values.empty() ? ", and sets nothing" : "");
  for (const auto& [key, value] : values) fmt::print("  {}: {}\n", key, ToLabel(value));
  return 0;
}

}  // namespace cupti_exporter
