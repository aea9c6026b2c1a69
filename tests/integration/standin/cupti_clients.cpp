// The stand-in CUPTI as a profiler meets it: one subscriber slot, and cuptiFinalize.
#include <cupti_callbacks.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "tests/integration/standin/activity.h"
#include "tests/integration/standin/cupti_state.h"

struct CUpti_Subscriber_st {};

namespace standin {
namespace {

std::atomic<CUpti_SubscriberHandle> subscribed = nullptr;

[[noreturn]] void Crash(const char* cause) {
  std::fprintf(stderr, "stand-in CUPTI: %s\n", cause);
  std::abort();
}

}  // namespace

bool Attach() { return standinAttach(&subscribed); }

extern "C" {

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc /*callback*/,
                           void* /*data*/) {
  if (subscribed != nullptr || !Attach()) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  subscribed = *handle = new CUpti_Subscriber_st;  // Never freed, so that no handle comes twice.
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
  if (subscribed.exchange(nullptr) != handle) Crash("a stale or foreign subscriber was ended");
  return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() {
  if (!EndProfiler()) Crash("cuptiFinalize came during PM sampling");
  subscribed = nullptr;
  EndTracing();
  return CUPTI_SUCCESS;
}

}  // extern "C"
}  // namespace standin
