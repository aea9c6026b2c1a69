#include "preload/gpu_time/events/hardware_queues.h"

#include <algorithm>

namespace cupti_exporter {

bool HardwareQueues::NoteStream(std::uint64_t stream) {
  if (streams_ > kMost || known_.Find(stream) != 0) return false;
  const std::lock_guard lock(mutex_);
  if (known_.Find(stream) != 0) return false;
  known_.Set(stream, 1);
  const int streams = ++streams_;
  return HasSpare(streams - 1) && !HasSpare(streams);
}

void HardwareQueues::NoteKernel(std::uint64_t stream, Nanos now) {
  Recent* place = recent_.data();
  for (Recent& each : recent_) {
    if (each.stream == stream) return each.used.store(now, std::memory_order_relaxed);
    if (each.used < place->used) place = &each;
  }
  place->stream = stream;
  place->used = now;
}

bool HardwareQueues::HasRoomForTwin(Nanos now) const {
  constexpr Nanos kLately = 3 * kSecond;
  return count_ >= kUsual && std::ranges::any_of(recent_, [&](const Recent& each) {
           return each.used == 0 || now - each.used > kLately;
         });
}

bool HardwareQueues::TakeForProbe() {
  const int earlier = probes_++;
  if (HasSpare(streams_) && earlier < (count_ == 1 ? kMost : 1)) return true;
  --probes_;
  return false;
}

void HardwareQueues::NoteProbe(bool held_up) {
  if (count_ == 1 || contexts_ > 1) return;
  ++returned_;
  if (held_up) ++held_up_;
}

}  // namespace cupti_exporter
