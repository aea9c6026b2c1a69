#pragma once

#include <functional>
#include <memory>

#include "device/source.h"
#include "snapshot/clock.h"

namespace cupti_exporter {

struct SourceStatus {
  const char* state = "off";
  const char* reason = "";
  std::string explanation;  // The cause and the remedy, for people.
};

// Keeps one source running: opens it, drops and counts its bad samples, and reopens it after a wait
// that doubles with each fault. It reads no clock, and one thread calls it.
class SupervisedSource {
 public:
  using Opener = std::function<std::unique_ptr<DeviceSource>()>;

  static constexpr Nanos kFirstWait = kSecond;
  static constexpr Nanos kLongestWait = 300 * kSecond;
  static constexpr Nanos kRecovery = 60 * kSecond;  // Running this long forgives earlier faults.
  static constexpr Nanos kLongestSilence = 3 * kSecond;

  SupervisedSource(const char* name, Opener open) : name_(name), open_(std::move(open)) {}

  // Returns whether it is open. It does not try before the wait is over, or when there is no hope.
  bool Open(Nanos now);

  // Adds a sample to `totals`, if it is open.
  void Sample(Nanos now, Readings& totals);

  // The next Open tries afresh.
  void Close(const char* state = "off", const char* reason = "");

  const char* name() const { return name_; }
  bool is_open() const { return source_ != nullptr; }
  bool hopeless() const { return retry_at_ == kNever; }
  const SourceStatus& status() const { return status_; }

  // The values of its latest sample; empty while it is closed, or has long had nothing new.
  const Readings& latest() const { return latest_; }

 private:
  static constexpr Nanos kNever = INT64_MAX;

  template <typename Action>
  void Attempt(Nanos now, Action action);

  const char* name_;
  Opener open_;
  std::unique_ptr<DeviceSource> source_;
  SourceStatus status_;
  Readings latest_;
  Nanos opened_at_ = 0;
  Nanos sampled_at_ = 0;
  Nanos retry_at_ = 0;
  Nanos wait_ = kFirstWait;
};

}  // namespace cupti_exporter
