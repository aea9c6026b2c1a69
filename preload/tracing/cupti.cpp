#include "preload/tracing/cupti.h"

#include <dlfcn.h>

#include <array>

namespace cupti_exporter {
namespace {

// The API versions of CUDA 12 count up from here. From CUDA 13 on they are 130000 + minor * 100.
constexpr std::uint32_t kFirstOf12 = 19;
constexpr std::array kNamesOf12 = {"12.0", "12.2", "12.3", "12.4", "12.5",
                                   "12.6", "12.7", "12.8", "12.9", "12.9.1"};

bool Is12(std::uint32_t version) { return version - kFirstOf12 < kNamesOf12.size(); }

template <typename Function>
void Bind(void* library, Function& function, const char* symbol) {
  function = reinterpret_cast<Function>(dlsym(library, symbol));
  if (function == nullptr) {
    throw Unavailable("cupti_incomplete", std::string("CUPTI lacks ") + symbol);
  }
}

}  // namespace

Cupti::Cupti(void* library) {
  decltype(&cuptiGetVersion) get_version = nullptr;
  Bind(library, get_version, "cuptiGetVersion");
  get_version(&version);
  if (!Is12(version) && version / 10000 != 13) {
    throw Unavailable("cupti_version_unknown",
                      "CUPTI has API version " + std::to_string(version) +
                          ", and only the records of CUDA 12 and 13 are known");
  }
  Bind(library, registerCallbacks, "cuptiActivityRegisterCallbacks");
  Bind(library, setAttribute, "cuptiActivitySetAttribute");
  Bind(library, enable, "cuptiActivityEnable");
  Bind(library, disable, "cuptiActivityDisable");
  Bind(library, unsubscribe, "cuptiUnsubscribe");
  Bind(library, flushAll, "cuptiActivityFlushAll");
  Bind(library, getNextRecord, "cuptiActivityGetNextRecord");
  Bind(library, getNumDroppedRecords, "cuptiActivityGetNumDroppedRecords");
  Bind(library, getCallbackName, "cuptiGetCallbackName");
}

std::string Cupti::VersionName() const {
  if (Is12(version)) return kNamesOf12[version - kFirstOf12];
  return std::to_string(version / 10000) + '.' + std::to_string(version / 100 % 100) + '.' +
         std::to_string(version % 100);
}

}  // namespace cupti_exporter
