#include "exporter/settings/configuration.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <numeric>

#include "exporter/settings/config_file.h"
#include "snapshot/label.h"

namespace cupti_exporter {
namespace {

std::size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char c : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (std::tolower(c) == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view NearestName(std::string_view name, const std::vector<std::string>& candidates) {
  // Part of a name, such as `budget`, is nearer to its whole than to any short name.
  const auto distance = [name = name.substr(0, 100)](const std::string& candidate) {
    const bool part = name.size() > 3 && candidate.find(name) != std::string::npos;
    return std::pair(!part, EditDistance(name, candidate));
  };
  return *std::min_element(candidates.begin(), candidates.end(),
                           [&](const auto& a, const auto& b) { return distance(a) < distance(b); });
}

std::string Objection(const Setting& setting, std::string_view text) {
  try {
    Settings scratch;
    setting.assign(scratch, text);
    return "";
  } catch (const BadValue& error) {
    return "bad value \"" + ToLabel(text) + "\": " + error.what();
  }
}

Configuration Configure(const SettingTexts& flags, const std::string& config_file) {
  Configuration configuration;
  configuration.flags = flags;
  configuration.file = config_file;
  if (!config_file.empty()) configuration.given = ReadConfigFile(config_file);
  for (const Setting& setting : SettingsTable()) {
    const std::string key(setting.key);
    const auto take = [&](const std::string& origin, const std::string& text) {
      const std::string objection = Objection(setting, text);
      if (!objection.empty()) throw UsageError(fmt::format("{}: {}", origin, objection));
      configuration.given[key] = text;
    };
    const char* variable = std::getenv(setting.variable);
    if (const auto flag = flags.find(key); flag != flags.end()) {
      take("--" + key, flag->second);
    } else if (variable != nullptr && *variable != '\0') {
      take(setting.variable, variable);
    }
    if (const auto given = configuration.given.find(key); given != configuration.given.end()) {
      setting.assign(configuration.settings, given->second);
    }
  }
  return configuration;
}

}  // namespace cupti_exporter
