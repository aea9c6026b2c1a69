#include "preload/gpu_time/events/probes.h"

namespace cupti_exporter {
namespace {

// A probe that is still away after this long is waiting for another process.
constexpr Nanos kShortestTurn = 250 * kMicrosecond;

}  // namespace

Nanos Probes::MeasureLatency() {
  constexpr std::size_t kRoundTrips = 7;
  constexpr Nanos kLongestRoundTrip = 100 * kMicrosecond;
  std::vector<Nanos> round_trips;
  while (round_trips.size() < kRoundTrips) {
    const std::shared_ptr<Probe> probe = Send();
    if (probe == nullptr) return kUsualLaunchLatency;
    while (!probe->back.past() && probe->back.earliest - probe->sent < kLongestRoundTrip) Poll();
    if (!probe->back.past()) return kUsualLaunchLatency;  // Another process has the GPU.
    round_trips.push_back(probe->back.middle() - probe->sent);
  }
  // Cold caches and interrupts only ever add time.
  std::ranges::sort(round_trips);
  return LaunchLatencyOf(round_trips[kRoundTrips / 3]);
}

std::shared_ptr<Probe> Probes::Send() {
  auto probe = std::make_shared<Probe>();
  std::unique_lock lock(mutex_);
  if (queues_.count() > 1 && !under_way_.empty()) return under_way_.back();
  if (!queues_.TakeForProbe()) return nullptr;
  if (!idle_.empty()) {
    *probe = idle_.back();
    idle_.pop_back();
  }
  lock.unlock();

  if (probe->event == nullptr) {
    const ContextPushed pushed(driver_, context_);
    if (probe->stream == nullptr) driver_.streamCreate(&probe->stream, CU_STREAM_NON_BLOCKING);
    if (probe->stream != nullptr) driver_.eventCreate(&probe->event, CU_EVENT_DEFAULT);
  }
  const bool sent =
      probe->event != nullptr && driver_.eventRecord(probe->event, probe->stream) == CUDA_SUCCESS;
  probe->sent = SteadyNow();
  probe->back = {probe->sent, 0};
  lock.lock();
  if (!sent) {
    idle_.push_back(*probe);
    queues_.ReturnFromProbe();
    return nullptr;
  }
  ++under_way_count_;
  return under_way_.emplace_back(std::move(probe));
}

// They come back in the order in which they were sent.
void Probes::Poll() {
  while (under_way()) {
    std::unique_lock lock(mutex_);
    Probe& oldest = *under_way_.front();
    lock.unlock();
    const Nanos asked = SteadyNow();
    const bool back = driver_.eventQuery(oldest.event) != CUDA_ERROR_NOT_READY;
    if (back) oldest.back.latest = CompleteBy(asked, SteadyNow());
    lock.lock();
    if (!back) {
      for (const auto& probe : under_way_) probe->back.earliest = std::max(probe->sent, asked);
      return;
    }
    queues_.NoteProbe(oldest.back.earliest - oldest.sent >= kShortestTurn);
    idle_.push_back(oldest);
    under_way_.pop_front();
    --under_way_count_;
    queues_.ReturnFromProbe();
  }
}

void Probes::Abandon() {
  queues_.CountContexts(-1);
  for (std::size_t left = under_way_count_.exchange(0); left > 0; --left) queues_.ReturnFromProbe();
}

}  // namespace cupti_exporter
