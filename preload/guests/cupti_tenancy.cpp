#include "preload/guests/cupti_tenancy.h"

#include <dlfcn.h>
#include <unistd.h>

#include <thread>
#include <utility>

namespace cupti_exporter {

constinit CuptiTenancy cupti_tenancy;

bool CuptiTenancy::MoveIn(const Cupti& cupti, const std::function<void()>& start) {
  const std::lock_guard lock(mutex_);
  if (guest_came) return false;
  cupti_ = &cupti;
  tracing_ = true;
  owner_ = getpid();
  start();
  return true;
}

void CuptiTenancy::Flush(std::uint32_t flags) {
  const std::lock_guard lock(mutex_);
  if (tracing_) cupti_.load()->flushAll(flags);
}

// Forced, or a buffer of ours would come back through the guest's callback, which would free it.
void CuptiTenancy::LeaveLocked(bool switch_off) {
  if (!tracing_ || owner_ != getpid()) return;
  const Cupti& cupti = *cupti_;
  if (switch_off) {
    for (const CUpti_ActivityKind kind : kTracedKinds) cupti.disable(kind);
    tracing_ = false;
  }
  cupti.flushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

// Switching off can deadlock before CUPTI 13.0.1. A guest will do it anyway; we do not.
void CuptiTenancy::Leave() {
  constexpr std::uint32_t kFirstSafeVersion = 130001;
  const std::lock_guard lock(mutex_);
  if (const Cupti* cupti = cupti_) LeaveLocked(cupti->version >= kFirstSafeVersion);
}

void CuptiTenancy::MakeWayForGuest() {
  guest_came = true;
  // Bounded: the guest may hold the loader's lock, which CUPTI's start on our thread waits for.
  std::unique_lock lock(mutex_, std::defer_lock);
  for (int tries = 0; tries < 2000 && !lock.try_lock(); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (lock) LeaveLocked(true);
}

bool CuptiTenancy::TracedWith(const void* function) const {
  const Cupti* cupti = cupti_;
  Dl_info ours{};
  Dl_info theirs{};
  return cupti != nullptr && dladdr(reinterpret_cast<void*>(cupti->enable), &ours) != 0 &&
         dladdr(function, &theirs) != 0 && ours.dli_fbase == theirs.dli_fbase;
}

}  // namespace cupti_exporter
