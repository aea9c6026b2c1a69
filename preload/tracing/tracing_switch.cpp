#include "preload/tracing/tracing_switch.h"

#include <algorithm>
#include <array>

#include "preload/tracing/costs.h"
#include "preload/tracing/cupti.h"

namespace cupti_exporter {
namespace {

// KERNEL would serialise the job's kernels. GRAPH_TRACE hides the kernels inside graphs, and
// crashes the job if it comes on after a graph was instantiated.
constexpr std::array kKinds = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                               CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};

}  // namespace

void TracingSwitch::Attach(const Cupti& cupti) {
  const std::lock_guard lock(mutex_);
  cupti_ = &cupti;
}

bool TracingSwitch::Switch(bool on) {
  if (on == on_) return true;
  // For NoteGraphLaunch, on_ is true only while tracing certainly is.
  if (on) ++window_;
  on_ = false;
  bool obeyed = true;
  for (const CUpti_ActivityKind kind : kKinds) {
    obeyed &= (on ? cupti_->enable : cupti_->disable)(kind) == CUPTI_SUCCESS;
  }
  on_ = on;
  // A flush retires the buffers in use, so that each holds the records of one window.
  if (!on && has_graphs_) cupti_->flushAll(0);
  return obeyed;
}

bool TracingSwitch::SetWindow(bool open) {
  const std::lock_guard lock(mutex_);
  in_spot_ = false;
  return Switch(open);
}

void TracingSwitch::Flush(bool forced) {
  const std::lock_guard lock(mutex_);
  cupti_->flushAll(forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
}

void TracingSwitch::AllowSpots(Nanos more) {
  const std::lock_guard lock(mutex_);
  if (!spots_forbidden_) allowance_ = std::min(allowance_ + more, kMaxSpotAllowance);
}

void TracingSwitch::ForbidSpots() {
  const std::lock_guard lock(mutex_);
  spots_forbidden_ = true;
  allowance_ = 0;
}

bool TracingSwitch::BeginSpot(Nanos cost, bool first_sight) {
  // Half is kept for new work, which has no price at all until it is traced.
  const Nanos needed = cost + (first_sight ? 0 : kMaxSpotAllowance / 2);
  if (on_ || allowance_ < needed) return false;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || on_ || allowance_ < needed) return false;
  allowance_ -= cost;
  spot_cost_ += cost;
  in_spot_ = true;
  Switch(true);
  return true;
}

void TracingSwitch::EndSpot() {
  // If the lock is taken, the tracer ends the spot at its next tick.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !in_spot_) return;
  in_spot_ = false;
  Switch(false);
}

SpotTrace::SpotTrace(TracingSwitch& tracing, std::atomic<std::uint8_t>* wanted, bool safe,
                     std::uint64_t graph_nodes) {
  if (wanted != nullptr) {
    const std::uint8_t left = wanted->load(std::memory_order_relaxed);
    if (left == 0) return;
    wanted->store(left - 1, std::memory_order_relaxed);
  }
  if (safe && tracing.BeginSpot(SpotCost(graph_nodes), wanted == nullptr)) tracing_ = &tracing;
}

}  // namespace cupti_exporter
