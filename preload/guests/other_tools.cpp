#include "preload/guests/other_tools.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string_view>

namespace cupti_exporter {
namespace {

bool HasVariable(std::string_view prefix) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with(prefix) && !text.ends_with('=')) return true;
  }
  return false;
}

bool TracedByCudaGdb() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "TracerPid:") {
  }
  if (!(status >> word) || word == "0") return false;
  std::ifstream("/proc/" + word + "/comm") >> word;
  return word.starts_with("cuda-gdb");
}

}  // namespace

Mode ModeBesideOtherTools() {
  constexpr std::array kMarks = {"NV_COMPUTE_PROFILER_PERFWORKS_DIR=", "NV_SANITIZER_INJECTION_",
                                 "NSYS_PROFILING_SESSION_ID=", "NSYS_TARGET_"};
  if (std::ranges::any_of(kMarks, HasVariable) || TracedByCudaGdb()) return Mode::kLight;
  return HasVariable("CUDA_INJECTION64_PATH=") ? Mode::kSampled : Mode::kExact;
}

}  // namespace cupti_exporter
