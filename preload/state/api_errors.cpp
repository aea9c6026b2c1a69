#include "preload/state/api_errors.h"

#include <cuda.h>

namespace cupti_exporter {

bool IsFatal(int result) {
  switch (result) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
      return true;
    default:
      return false;
  }
}

void ApiErrors::Add(std::uint32_t entry_point, int result) {
  const std::uint64_t key = std::uint64_t{entry_point} << 32 | static_cast<std::uint32_t>(result);
  for (Entry& entry : entries_) {
    std::uint64_t found = entry.key;
    if (found == key ||
        (found == 0 && (entry.key.compare_exchange_strong(found, key) || found == key))) {
      ++entry.count;
      return;
    }
  }
  ++other_[IsFatal(result) ? 1 : 0];
}

std::vector<ApiErrors::Row> ApiErrors::List() const {
  std::vector<Row> rows;
  for (const Entry& entry : entries_) {
    const std::uint64_t count = entry.count;
    const std::uint64_t key = entry.key;
    const auto result = static_cast<int>(key);
    if (count > 0) {
      rows.push_back(
          {false, IsFatal(result), static_cast<std::uint32_t>(key >> 32), result, count});
    }
  }
  for (const bool fatal : {false, true}) {
    if (const std::uint64_t count = other_[fatal ? 1 : 0])
      rows.push_back({true, fatal, 0, 0, count});
  }
  return rows;
}

void ApiErrors::Reset() {
  for (Entry& entry : entries_) entry.key = entry.count = 0;
  for (auto& count : other_) count = 0;
}

}  // namespace cupti_exporter
