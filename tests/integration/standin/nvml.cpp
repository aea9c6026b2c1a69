// The stand-in libnvidia-ml.so.1. It numbers the GPUs whatever CUDA_VISIBLE_DEVICES says.
// With STANDIN_NVML=broken it does not start.
#include <array>
#include <cstdlib>
#include <string_view>

namespace {

// From nvml.h, which some toolkits lack.
enum Result { kSuccess = 0, kUninitialized = 1, kNotFound = 6, kDriverNotLoaded = 9 };

constexpr std::array<std::string_view, 2> kUuids = {"GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0",
                                                    "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1"};
int users = 0;

}  // namespace

extern "C" {

Result nvmlInitWithFlags(unsigned /*flags*/) {
  const char* condition = std::getenv("STANDIN_NVML");
  if (condition != nullptr && std::string_view(condition) == "broken") return kDriverNotLoaded;
  ++users;
  return kSuccess;
}

Result nvmlShutdown() {
  if (users == 0) return kUninitialized;
  --users;
  return kSuccess;
}

Result nvmlDeviceGetHandleByUUID(const char* uuid, const std::string_view** device) {
  if (users == 0) return kUninitialized;
  for (const std::string_view& known : kUuids) {
    if (known != uuid) continue;
    *device = &known;
    return kSuccess;
  }
  return kNotFound;
}

Result nvmlDeviceGetIndex(const std::string_view* device, unsigned* index) {
  if (users == 0) return kUninitialized;
  *index = device - kUuids.data();
  return kSuccess;
}

}  // extern "C"
