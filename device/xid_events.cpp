#include "device/xid_events.h"

#include "snapshot/layout.h"

namespace cupti_exporter {

XidEvents::XidEvents(const DeviceTarget& target) {
  nvmlDevice_t gpu = nvml_.Device(target.uuid);
  nvmlReturn_t result = NVML_CALL(nvmlEventSetCreate, &events_);
  if (result == NVML_SUCCESS) {
    result = NVML_CALL(nvmlDeviceRegisterEvents, gpu, nvmlEventTypeXidCriticalError, events_);
    if (result == NVML_SUCCESS) return;
    NVML_CALL(nvmlEventSetFree, events_);
  }
  Answered(result);
  throw Unavailable("not_supported",
                    "this GPU or driver reports no Xid events; the kernel's log has them");
}

XidEvents::~XidEvents() { NVML_CALL(nvmlEventSetFree, events_); }

std::optional<Readings> XidEvents::Read() {
  const std::string other(kOtherLabel);
  Readings readings{{{wire::Quantity::xid_errors, other}, {}}};
  for (const std::string& code : codes_) readings[{wire::Quantity::xid_errors, code}];

  constexpr int kMostAtOnce = 256;
  for (int taken = 0; taken < kMostAtOnce; ++taken) {
    nvmlEventData_t event{};
    const nvmlReturn_t result = NVML_CALL(nvmlEventSetWait, events_, &event, 0);
    if (result == NVML_ERROR_UNINITIALIZED) Answered(result);
    if (result != NVML_SUCCESS) break;
    const std::string code = std::to_string(event.eventData);
    if (codes_.size() < kMaxCodes) codes_.insert(code);
    readings[{wire::Quantity::xid_errors, codes_.contains(code) ? code : other}].total += 1;
  }
  return readings;
}

}  // namespace cupti_exporter
