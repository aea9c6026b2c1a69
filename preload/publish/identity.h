#pragma once

#include <functional>
#include <span>
#include <string>

#include "snapshot/settings.h"

namespace cupti_exporter {

// The labels that say which process this is. What is not known is empty.
struct Identity {
  std::string process;
  std::string workload;
  std::string run_id;
  std::string rank;
  std::string job_id;
};

// `variable` is getenv. Of the command line, only the program or Python's script or module is used:
// the rest may hold secrets.
Identity Identify(const Settings& settings, std::span<const std::string> command_line,
                  const std::function<const char*(const char*)>& variable);

Identity IdentifyThisProcess(const Settings& settings);

}  // namespace cupti_exporter
