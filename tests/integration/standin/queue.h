// When each step of a stream runs. A step gets its times as soon as nothing before it is waiting.
//
// No thread plays the GPU: waits are looked at in every call here, and one that is found to be over
// ended when it was last seen not to be.
#pragma once

#include <functional>

#include "tests/integration/standin/gpu.h"

namespace standin {

struct Step {
  enum class Kind { kWork, kRecordEvent, kWaitForEvent, kWaitForValue };

  Kind kind{};
  Stream* stream = nullptr;
  Context* context = nullptr;
  std::uint64_t duration = 0;
  Activity activity{};
  Event* event = nullptr;
  const std::atomic<std::uint32_t>* word = nullptr;
  std::uint32_t value = 0;
  std::uint64_t not_before = 0;
};

using StepFilter = std::function<bool(const Step&)>;

// Allocates only if the step has to wait.
void Enqueue(Step step);

bool AnyWaiting(const StepFilter& filter);
void AwaitNoneWaiting(const StepFilter& filter);

void Notify(const Activity& activity);

}  // namespace standin
