// When each step of a stream runs. No thread plays the GPU: a step gets its times as it is queued.
//
// A busy stream has one of its context's hardware queues, and shares it if there are more such
// streams than CUDA_DEVICE_MAX_CONNECTIONS. A queue works in order, so a step that waits for its
// stream holds up all that was queued after it.
#pragma once

#include "tests/integration/standin/gpu.h"

namespace standin {

struct Step {
  std::uint64_t duration = 0;
  std::uint64_t latency = 0;  // From the call until the GPU can start it.
  std::uint64_t gap = 0;      // From the end of the stream's previous step.
  std::uint64_t not_before = 0;
};

// Returns its start. It takes no lock and allocates nothing.
std::uint64_t Enqueue(Stream& stream, const Step& step);

// In this scope, all of the thread's steps are queued at the same moment, so that an interrupt
// cannot come between the events of a graph.
class AtOnce {
 public:
  AtOnce();
  AtOnce(const AtOnce&) = delete;
  AtOnce& operator=(const AtOnce&) = delete;
  ~AtOnce();
};

// Nothing of the context starts before then.
void HoldQueuesUntil(Context& context, std::uint64_t time);

void Notify(const Activity& activity);

}  // namespace standin
