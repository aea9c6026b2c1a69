// A profiler inside the job. Like PyTorch's, it subscribes once and installs its own clock. It is
// linked with CUPTI or, with GUEST_USES_DLSYM, finds it as JAX's and Triton's do.
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_target.h>
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <utility>

#ifdef GUEST_USES_DLSYM
#define CUPTI(function) \
  reinterpret_cast<decltype(&(function))>(dlsym(dlopen("libcupti.so.13", RTLD_LAZY), #function))
#else
#define CUPTI(function) function
#endif

namespace {

constexpr std::size_t kGuestBufferBytes = 4096;
constexpr std::uint64_t kGuestEpoch = std::uint64_t{1} << 62;

std::set<std::uint8_t*> lent;
CUpti_SubscriberHandle subscriber = nullptr;
int kernels = 0;

void Require(bool condition, const char* otherwise) {
  if (condition) return;
  std::fprintf(stderr, "guest: %s\n", otherwise);
  std::abort();
}

void LendBuffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  lent.insert(*buffer = new std::uint8_t[kGuestBufferBytes]);
  *size = kGuestBufferBytes;
  *most_records = 0;
}

void ReadBuffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                std::size_t /*size*/, std::size_t used) {
  Require(lent.erase(buffer) == 1, "a buffer came back that is not its own");
  for (CUpti_Activity* record = nullptr;
       CUPTI(cuptiActivityGetNextRecord)(buffer, used, &record) == CUPTI_SUCCESS;) {
    Require(record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, "it got a kind unasked");
    Require(reinterpret_cast<CUpti_ActivityKernel9*>(record)->start > kGuestEpoch / 2,
            "a record is not on its clock");
    ++kernels;
  }
  delete[] buffer;
}

}  // namespace

extern "C" {

void GuestStart() {
  Require(subscriber != nullptr ||
              CUPTI(cuptiSubscribe)(&subscriber, nullptr, nullptr) == CUPTI_SUCCESS,
          "the subscriber slot is taken");
  CUPTI(cuptiActivityRegisterTimestampCallback)([] { return kGuestEpoch; });
  CUPTI(cuptiActivityRegisterCallbacks)(LendBuffer, ReadBuffer);
  CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

// Returns the number of kernels recorded since the last call.
int GuestCollect() {
  CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  Require(lent.empty(), "a buffer of its own went elsewhere");
  return std::exchange(kernels, 0);
}

int GuestStop() {
  CUPTI(cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  return GuestCollect();
}

// It counts on this to end its subscription, and whatever it has left on.
int GuestFinalize() {
  const CUptiResult result = CUPTI(cuptiFinalize)();
  subscriber = nullptr;
  return result;
}

int GuestTakeCounters() {
  CUpti_Profiler_Initialize_Params start{};
  CUPTI(cuptiProfilerInitialize)(&start);
  CUpti_PmSampling_Enable_Params enable{};
  return CUPTI(cuptiPmSamplingEnable)(&enable);
}

}  // extern "C"
