#include "tests/integration/standin/interruptions.h"

#include <algorithm>
#include <cstdlib>
#include <thread>
#include <utility>

#include "tests/integration/standin/gpu.h"

namespace standin {
namespace {

// Under a sanitizer every return is that slow, and no test checks a time.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr std::uint64_t kLongestAbsence = 0;
#else
constexpr std::uint64_t kLongestAbsence = 200'000'000;
#endif

constexpr std::uint64_t kLongestReturn = 2000;

// An interruption matters if it is more than one part in so many of the work.
constexpr std::uint64_t kParts = 250;

const bool never_sleeps = std::getenv("STANDIN_BENCHMARK") != nullptr;

struct HandOver {
  std::uint64_t at = 0;
  std::uint64_t work_ends = 0;
};
thread_local bool after_record = false;
thread_local HandOver latest;

}  // namespace

void NoteUntimedRecord() { after_record = !never_sleeps; }

void NoteHandOver(std::uint64_t called, std::uint64_t work_ends) {
  latest = std::exchange(after_record, false) ? HandOver{called, work_ends} : HandOver{};
}

void ProlongInterruption() {
  const auto [at, work_ends] = std::exchange(latest, {});
  const std::uint64_t work = work_ends - at;
  if (work > kLongestAbsence || Now() - at < std::max(kLongestReturn, work / kParts)) return;
  while (Now() < work_ends) std::this_thread::sleep_for(kPollingPeriod);
}

}  // namespace standin
