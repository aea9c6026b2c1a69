#include "preload/publish/gpu_identity.h"

#include <dlfcn.h>

#include <array>
#include <string_view>

#include "snapshot/label.h"

namespace cupti_exporter {
namespace {

std::string UuidText(PFN_cuDeviceGetUuid_v11040 get_uuid, CUdevice device) {
  CUuuid uuid{};
  if (get_uuid(&uuid, device) != CUDA_SUCCESS) return {};
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (std::size_t at = 0; at < sizeof uuid.bytes; ++at) {
    if (at == 4 || at == 6 || at == 8 || at == 10) text += '-';
    text += kDigits[uuid.bytes[at] >> 4 & 15];
    text += kDigits[uuid.bytes[at] & 15];
  }
  return text;
}

class Nvml {
 public:
  Nvml() : library_(dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL)) {
    constexpr unsigned kNoAttach = 2;  // Touch only the GPU that is asked about.
    started_ = Call("nvmlInitWithFlags", kNoAttach);
  }
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml() {
    if (started_) Call("nvmlShutdown");
  }

  // The result of one of NVML's getters of a number, as text.
  std::string Number(const std::string& uuid, const char* getter) const {
    void* device = nullptr;
    unsigned number = 0;
    const bool found = started_ && Call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &device) &&
                       Call(getter, device, &number);
    return found ? std::to_string(number) : "";
  }

 private:
  template <typename... Arguments>
  bool Call(const char* symbol, Arguments... arguments) const {
    void* function = library_ != nullptr ? dlsym(library_, symbol) : nullptr;
    return function != nullptr &&
           reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
  }

  void* library_;
  bool started_ = false;
};

}  // namespace

GpuIdentity IdentifyGpu(const Driver& driver, CUdevice device) {
  GpuIdentity identity;
  std::array<char, 256> name{};
  driver.deviceGetName(name.data(), name.size() - 1, device);
  identity.name = ToLabel(name.data());

  const std::string whole = UuidText(driver.deviceGetUuid, device);
  const std::string part = UuidText(driver.deviceGetPartUuid, device);
  if (whole.empty()) return identity;
  identity.uuid = "GPU-" + whole;
  const Nvml nvml;
  identity.index = nvml.Number(identity.uuid, "nvmlDeviceGetIndex");
  if (part != whole) identity.instance = nvml.Number("MIG-" + part, "nvmlDeviceGetGpuInstanceId");
  return identity;
}

}  // namespace cupti_exporter
