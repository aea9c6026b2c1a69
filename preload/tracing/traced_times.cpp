#include "preload/tracing/traced_times.h"

#include "device/cupti_search.h"
#include "snapshot/background_thread.h"

namespace cupti_exporter {
namespace {

// Each holds 100,000 records in 3 MB of GPU memory. CUPTI's own limit is 250 for each context.
constexpr std::size_t kMaxDeviceBuffers = 20;

// CUPTI may call back as long as the process lives, so neither of these is ever destroyed.
const Cupti& OpenCupti(const Process& process) {
  const SignalsBlocked blocked;
  return *new Cupti(LoadCupti(process.settings.cupti_library, process.driver.version));
}

RecordInbox& StartTracing(const Cupti& cupti, Shapes& shapes) {
  const SignalsBlocked blocked;  // CUPTI starts a thread.
  std::size_t limit = kMaxDeviceBuffers;
  std::size_t limit_bytes = sizeof limit;
  cupti.setAttribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT, &limit_bytes, &limit);
  RecordInbox& inbox = *new RecordInbox(cupti, shapes);
  // KERNEL would serialise the job's kernels, and GRAPH_TRACE hide those inside graphs.
  for (const CUpti_ActivityKind kind :
       {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
        CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_RUNTIME}) {
    if (const CUptiResult result = cupti.enable(kind); result != CUPTI_SUCCESS) {
      throw Unavailable("cupti_refused",
                        "CUPTI refused to trace, with error " + std::to_string(result));
    }
  }
  return inbox;
}

}  // namespace

TracedTimes::TracedTimes(Process& traced)
    : process_(traced),
      cupti_(OpenCupti(traced)),
      inbox_(StartTracing(cupti_, traced.shapes)),
      estimator_(traced.shapes) {}

Nanos TracedTimes::Tick() {
  estimator_.Measure(inbox_.Take());
  return 100 * kMillisecond;
}

TracingReport TracedTimes::Settle(bool last) {
  // Forcing also returns what finished behind a hung kernel, but loses the records still to come.
  cupti_.flushAll(last ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
  Tick();
  const Load load = process_.ReadLoad(true);
  return {.state = "active",
          .cupti_version = cupti_.VersionName(),
          .measuring = true,
          .times = estimator_.Totals(),
          .runtime_calls = inbox_.RuntimeCalls(),
          .tally = inbox_.tally(),
          .launches = load.launches,
          .timed_launches = load.launches,
          .cost_ns = ExactModeCost(load)};
}

}  // namespace cupti_exporter
