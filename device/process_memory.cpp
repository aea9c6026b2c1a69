#include "device/process_memory.h"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "snapshot/label.h"
#include "snapshot/layout.h"

namespace cupti_exporter {
namespace {

// NVML's pids may be the host's, which name other processes, or none, inside a container.
bool SeesTheHostsPids() {
  constexpr ino_t kInitialPidNamespace = 0xEFFFFFFC;
  struct stat status {};
  return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == kInitialPidNamespace;
}

std::string CommandOf(unsigned pid) {
  std::string name;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/comm"), name);
  return ToLabel(name);
}

}  // namespace

void ReadProcessMemory(nvmlDevice_t device, Readings& readings) {
  std::vector<nvmlProcessInfo_t> processes(1024);
  auto count = static_cast<unsigned>(processes.size());
  if (!Answered(
          NVML_CALL(nvmlDeviceGetComputeRunningProcesses, device, &count, processes.data()))) {
    return;
  }
  processes.resize(std::min<std::size_t>(count, processes.size()));
  std::erase_if(processes, [](const nvmlProcessInfo_t& each) {
    return each.usedGpuMemory == static_cast<unsigned long long>(NVML_VALUE_NOT_AVAILABLE);
  });
  std::ranges::sort(processes, std::greater(), &nvmlProcessInfo_t::usedGpuMemory);
  const bool named = SeesTheHostsPids();
  for (std::size_t at = 0; at < processes.size(); ++at) {
    const unsigned pid = processes[at].pid;
    ReadingKey key{wire::Quantity::process_memory, std::string(kOtherLabel)};
    if (at < kMaxListedProcesses) {
      key = {key.quantity, std::to_string(pid), named ? CommandOf(pid) : ""};
    }
    readings[key].value += static_cast<double>(processes[at].usedGpuMemory);
  }
}

}  // namespace cupti_exporter
