#include "preload/guests/attached_copy.h"

#include <unistd.h>

#include <numeric>

#include "preload/guests/cupti_tenancy.h"
#include "preload/lifecycle.h"
#include "preload/process.h"

namespace cupti_exporter {
namespace {

// Traced kernels write to CUPTI's buffers, which cuptiFinalize frees: those in flight, and for good
// those of a graph. Only the guest's own context can be waited for here.
bool TracedWorkHasEnded() {
  bool ended = false;
  Guarded([&] {
    const auto live = process->contexts.List().live;
    const unsigned contexts = std::accumulate(live.begin(), live.end(), 0U);
    ended = process->graphs.empty() && process->captures == 0 &&
            (contexts == 0 || (contexts == 1 && process->driver.ctxSynchronize() == CUDA_SUCCESS));
  });
  return ended;
}

}  // namespace

constinit AttachedCopy attached_copy;

void AttachedCopy::Attach(void* library) {
  owner_ = getpid();
  library_ = library;
}

bool AttachedCopy::Holds(const void* function) const {
  const void* ours = Find<void>("cuptiGetVersion");
  return ours != nullptr && LibraryOf(ours) == LibraryOf(function);
}

void AttachedCopy::MakeWayFor(const void* function) noexcept {
  if (library_ == nullptr || owner_ != getpid() || kept_.exchange(true) || Holds(function)) return;
  YieldCounters();
  if (cupti_tenancy.has_traced() && !TracedWorkHasEnded()) {
    Warn("a profiler with its own copy of CUPTI will fail to start",
         "mode exact cannot let go of a job that has graphs or several contexts; use mode sampled");
    return;
  }
  if (auto* finalize = Find<decltype(cuptiFinalize)>("cuptiFinalize")) finalize();
  library_ = nullptr;
}

}  // namespace cupti_exporter
