#pragma once

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace cupti_exporter {

// Why this process cannot be traced. what() tells the user, and `reason` is for the state metric.
struct TracingUnavailable : std::runtime_error {
  TracingUnavailable(const char* label, const std::string& message)
      : std::runtime_error(message), reason(label) {}
  const char* reason;
};

// The part of CUPTI that we use: the Activity API alone. Subscribing to callbacks would cost a
// launch-bound job a fifth of its speed, and take the one slot that the user's profiler needs.
//
// cuptiFinalize is absent on purpose: graphs that existed before it fault at their next launch.
struct Cupti {
  // `library` is a dlopen handle. Throws TracingUnavailable.
  explicit Cupti(void* library);

  // As the toolkit calls it: 12.9, 13.0.1.
  std::string VersionName() const;

  // Before 13.0.1, switching kernel tracing off can deadlock the job.
  bool CanSwitchOff() const { return version >= 130001; }

  decltype(&cuptiActivityRegisterCallbacks) registerCallbacks;
  decltype(&cuptiActivitySetAttribute) setAttribute;
  decltype(&cuptiActivityEnable) enable;
  decltype(&cuptiActivityDisable) disable;
  decltype(&cuptiActivityFlushAll) flushAll;
  decltype(&cuptiActivityGetNextRecord) getNextRecord;
  decltype(&cuptiActivityGetNumDroppedRecords) getNumDroppedRecords;
  decltype(&cuptiGetCallbackName) getCallbackName;
  std::uint32_t version = 0;
};

}  // namespace cupti_exporter
