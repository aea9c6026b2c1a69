// Messages to stderr, one write each, so that they stay whole among a job's own output.
#pragma once

#include <string_view>

namespace cupti_exporter {

enum class LogLevel { kDebug, kInfo, kWarn, kError };

// Takes a value of the setting log.level. Call it before starting threads.
void SetLogLevel(std::string_view name);

// Control characters and broken UTF-8 in `message` are replaced, as it may quote users' text.
void Log(LogLevel level, std::string_view message);

}  // namespace cupti_exporter
