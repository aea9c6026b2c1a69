// Faults that a sanitized run must report, in a library that a job loads as it loads the core. They
// happen on a thread like the shim's own, which takes no signal.
#include <climits>
#include <memory>
#include <thread>

#include "snapshot/background_thread.h"

namespace {

template <typename Body>
std::jthread OnThread(Body body) {
  const cupti_exporter::SignalsBlocked blocked;
  return std::jthread(body);
}

}  // namespace

extern "C" void UseAfterFree() {
  OnThread([] {
    auto owner = std::make_unique<int>();
    volatile int* number = owner.get();
    owner.reset();
    *number = 1;
  });
}

extern "C" void Overflow() {
  OnThread([] {
    volatile int number = INT_MAX;
    number = number + 1;
  });
}

extern "C" void Race() {
  [[maybe_unused]] static volatile int number;
  const std::jthread other = OnThread([] { number = 1; });
  number = 2;
}
