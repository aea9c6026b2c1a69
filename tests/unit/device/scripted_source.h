#pragma once

#include <gtest/gtest.h>

#include <exception>

#include "device/supervised_source.h"

namespace cupti_exporter {

// What a source will do, and what it has done. It must outlive the sources that it opens.
struct Script {
  std::exception_ptr on_open;
  std::exception_ptr on_read;
  std::optional<Readings> sample = Readings{};
  std::optional<Unavailable> shortfall;
  int tries = 0;
  int open = 0;

  SupervisedSource::Opener opener();
};

class ScriptedSource final : public DeviceSource {
 public:
  explicit ScriptedSource(Script& script) : script_(script) { ++script_.open; }
  ~ScriptedSource() override { --script_.open; }

  std::optional<Readings> Read() override {
    if (script_.on_read) std::rethrow_exception(script_.on_read);
    return script_.sample;
  }

  std::optional<Unavailable> shortfall() const override { return script_.shortfall; }

 private:
  Script& script_;
};

inline SupervisedSource::Opener Script::opener() {
  return [this] {
    ++tries;
    if (on_open) std::rethrow_exception(on_open);
    return std::make_unique<ScriptedSource>(*this);
  };
}

inline std::exception_ptr Lasting(const char* reason) {
  return std::make_exception_ptr(Unavailable(reason, "the remedy"));
}

inline std::exception_ptr Passing(const char* reason) {
  return std::make_exception_ptr(Unavailable(reason, "the remedy", Unavailable::Outlook::kPassing));
}

inline std::exception_ptr Fault(const char* reason) {
  return std::make_exception_ptr(BadSample(reason, "the cause"));
}

// "active", or "failed overflow".
inline std::string StateOf(const SupervisedSource& source) {
  const std::string reason = source.status().reason;
  return source.status().state + (reason.empty() ? "" : ' ' + reason);
}

}  // namespace cupti_exporter
