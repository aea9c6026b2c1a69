#include "exporter/settings/config_file.h"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <functional>
#include <system_error>

#include "exporter/whole_file.h"
#include "snapshot/label.h"

namespace cupti_exporter {
namespace {

constexpr std::size_t kMaxConfigBytes = std::size_t{1} << 20;

class ConfigParser {
 public:
  explicit ConfigParser(std::string path) : path_(std::move(path)) {
    for (const Setting& setting : SettingsTable()) keys_.emplace_back(setting.key);
  }

  SettingTexts Parse(std::string text) {
    // YAML ends a line at a lone CR, but yaml-cpp would read such a file as one long comment.
    if (text.find('\n') == std::string::npos) std::replace(text.begin(), text.end(), '\r', '\n');
    try {
      for (const YAML::Node& document : YAML::LoadAll(text)) ReadMap(document, "");
    } catch (const YAML::Exception& error) {
      const bool tabs = text.find("\n\t") != std::string::npos;
      Complain(error.mark,
               "not valid YAML: " + error.msg + (tabs ? "; indent with spaces, not tabs" : ""));
    }
    if (!complaints_.empty()) throw UsageError(complaints_);
    return values_;
  }

 private:
  void Complain(const YAML::Mark& mark, const std::string& cause) {
    complaints_ += fmt::format("{}:{}: {}\n", path_, std::max(mark.line, 0) + 1, cause);
  }

  void ReadMap(const YAML::Node& map, const std::string& prefix) {
    if (map.IsNull()) return;
    if (!map.IsMap())
      return Complain(
          map.Mark(),
          "expected lines of the form `key: value`, with a plain space after the colon");
    for (const auto& pair : map) {
      const std::string key = prefix + pair.first.Scalar();
      const auto known = std::find(keys_.begin(), keys_.end(), key);
      const auto inside = [&](const std::string& each) { return each.starts_with(key + '.'); };
      if (known != keys_.end()) {
        ReadValue(SettingsTable()[known - keys_.begin()], pair.first.Mark(), pair.second);
      } else if (!pair.second.IsScalar() && std::any_of(keys_.begin(), keys_.end(), inside)) {
        ReadMap(pair.second, key + '.');
      } else {
        Complain(pair.first.Mark(), fmt::format("unknown key \"{}\"; the nearest valid key is {}",
                                                ToLabel(key), NearestName(key, keys_)));
      }
    }
  }

  void ReadValue(const Setting& setting, const YAML::Mark& mark, const YAML::Node& value) {
    const std::string key(setting.key);
    std::string text = value.IsScalar() ? value.Scalar() : "";
    const bool listed = setting.is_list && value.IsSequence() &&
                        std::all_of(value.begin(), value.end(), std::mem_fn(&YAML::Node::IsScalar));
    for (std::size_t at = 0; listed && at < value.size(); ++at) {
      text += (at == 0 ? "" : ",") + value[at].Scalar();
    }
    std::string objection = Objection(setting, text);
    if (!listed && (value.IsMap() || value.IsSequence())) {
      objection = setting.is_list ? "expected a list of plain names"
                                  : fmt::format("expected a single value, not a {}",
                                                value.IsMap() ? "map" : "list");
    } else if (!values_.emplace(key, text).second) {
      objection = "set twice; remove one";
    }
    if (!objection.empty()) Complain(mark, key + ": " + objection);
  }

  std::string path_;
  std::vector<std::string> keys_;
  SettingTexts values_;
  std::string complaints_;
};

}  // namespace

SettingTexts ReadConfigFile(const std::string& path) {
  try {
    return ConfigParser(path).Parse(ReadWholeFile(path, kMaxConfigBytes));
  } catch (const std::system_error& error) {
    const bool large = error.code() == std::errc::file_too_large;
    throw UsageError(error.what() + std::string(large ? "; a config file may have 1 MiB" : ""));
  }
}

}  // namespace cupti_exporter
