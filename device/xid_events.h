#pragma once

#include <set>

#include "device/nvml.h"

namespace cupti_exporter {

// The driver's Xid reports about one whole GPU. Apart from Health, because the worst of them come
// just when the GPU stops answering.
class XidEvents final : public DeviceSource {
 public:
  static constexpr std::size_t kMaxCodes = 32;

  explicit XidEvents(const DeviceTarget& target);
  ~XidEvents() override;

  std::optional<Readings> Read() override;

 private:
  const NvmlSession nvml_;
  nvmlEventSet_t events_ = nullptr;
  std::set<std::string> codes_;
};

}  // namespace cupti_exporter
