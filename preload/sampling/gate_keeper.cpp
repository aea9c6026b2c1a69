#include "preload/sampling/gate_keeper.h"

#include <chrono>

#include "snapshot/background_thread.h"

namespace cupti_exporter {

void GateKeeper::Start() {
  if (!started_.exchange(true)) StartBackgroundThread([this] { Run(); });
}

void GateKeeper::Watch(std::span<Gate> gates) {
  const std::lock_guard lock(mutex_);
  watched_.push_back(gates);
}

void GateKeeper::Forget(const Gate* first) {
  const std::lock_guard lock(mutex_);
  std::erase_if(watched_, [&](std::span<Gate> gates) { return gates.data() == first; });
}

// All of this is sequentially consistent: either Run sees closed_lately_, or we see asleep_.
void GateKeeper::Close(Gate& gate) {
  gate = GateState::kClosed;
  closed_lately_ = true;
  if (asleep_.exchange(false)) sem_post(&alarm_);
}

void GateKeeper::Run() {
  for (;;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (!closed_lately_.exchange(false)) {
      asleep_ = true;
      if (!closed_lately_) sem_wait(&alarm_);
      continue;
    }
    const std::lock_guard lock(mutex_);
    for (const std::span<Gate> gates : watched_) {
      for (Gate& gate : gates) {
        GateState state = gate;
        if (state == GateState::kOpen) continue;
        closed_lately_ = true;
        gate.compare_exchange_strong(
            state, state == GateState::kClosed ? GateState::kClosedAWhile : GateState::kOpen);
      }
    }
  }
}

}  // namespace cupti_exporter
