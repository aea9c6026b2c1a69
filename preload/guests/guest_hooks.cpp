// The calls by which a profiler inside the job takes CUPTI and gives it up. No others are hooked:
// some profilers find CUPTI's file from the address of one of its functions.
#include "preload/guests/guest_hooks.h"

#include <algorithm>
#include <array>
#include <utility>

#include "preload/guests/cupti_tenancy.h"
#include "preload/lifecycle.h"

namespace cupti_exporter {
namespace {

// Each of them takes at most four words, and ignores the excess.
using GuestWords = std::array<std::uintptr_t, 4>;
using GuestHook = CUptiResult (*)(void* real, const GuestWords&);

CUptiResult PassToCupti(void* real, const GuestWords& words) {
  using Word = std::uintptr_t;
  return std::apply(reinterpret_cast<CUptiResult (*)(Word, Word, Word, Word)>(real), words);
}

CUptiResult GuestArrives(void* real, const GuestWords& words) {
  cupti_tenancy.MakeWayForGuest();
  return PassToCupti(real, words);
}

template <std::size_t kKindAt, bool kOn>
CUptiResult GuestSwitches(void* real, const GuestWords& words) {
  const CUptiResult result = GuestArrives(real, words);
  const auto kind = static_cast<std::uint32_t>(words[kKindAt]);
  if (result == CUPTI_SUCCESS &&
      (kind == CUPTI_ACTIVITY_KIND_KERNEL || kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) {
    cupti_tenancy.guest_traces_kernels = kOn;
  }
  return result;
}

CUptiResult GuestNeedsProfiler(void* real, const GuestWords& words) {
  if (!cupti_tenancy.guest_needs_profiler.exchange(true)) YieldCounters();
  return GuestArrives(real, words);
}

std::atomic<CUpti_SubscriberHandle> last_subscriber = nullptr;
std::atomic<bool> finalize_withheld = false;

// A graph that was made while CUPTI was attached faults at its first launch after cuptiFinalize.
// Where we attached it, the guest's call would do that to graphs that are safe without us.
CUptiResult GuestFinalizes(void* real, const GuestWords& words) {
  cupti_tenancy.guest_traces_kernels = false;
  if (!cupti_tenancy.TracedWith(real)) return GuestNeedsProfiler(real, words);
  cupti_tenancy.MakeWayForGuest();
  finalize_withheld = true;
  return CUPTI_SUCCESS;
}

// A guest may count on cuptiFinalize to have ended its subscription.
CUptiResult GuestSubscribes(void* real, const GuestWords& words) {
  CUptiResult result = GuestArrives(real, words);
  if (finalize_withheld.exchange(false) && last_subscriber != nullptr &&
      result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED && cupti_tenancy.TracedWith(real)) {
    cupti_tenancy.cupti()->unsubscribe(last_subscriber);
    result = PassToCupti(real, words);
  }
  if (result == CUPTI_SUCCESS) {
    last_subscriber = *reinterpret_cast<CUpti_SubscriberHandle*>(words[0]);
  }
  return result;
}

// front/guest_symbols.inc exports the same.
constexpr std::array<std::pair<std::string_view, GuestHook>, 12> kGuestHooks = {{
    {"cuptiActivityDisable", GuestSwitches<0, false>},
    {"cuptiActivityDisableContext", GuestSwitches<1, false>},
    {"cuptiActivityEnable", GuestSwitches<0, true>},
    {"cuptiActivityEnableAndDump", GuestSwitches<0, true>},
    {"cuptiActivityEnableContext", GuestSwitches<1, true>},
    {"cuptiActivityRegisterCallbacks", GuestArrives},
    {"cuptiActivityRegisterTimestampCallback", GuestArrives},
    {"cuptiFinalize", GuestFinalizes},
    {"cuptiProfilerDeInitialize", GuestNeedsProfiler},
    {"cuptiProfilerInitialize", GuestNeedsProfiler},
    {"cuptiSubscribe", GuestSubscribes},
    {"cuptiSubscribe_v2", GuestSubscribes},
}};

// A job may have several copies of CUPTI, and each call must reach its own.
constexpr std::size_t kMaxCuptiCopies = 4;
std::array<std::atomic<void*>, kGuestHooks.size() * kMaxCuptiCopies> guest_targets{};

template <std::size_t kSlot>
CUptiResult GuestThunk(std::uintptr_t a, std::uintptr_t b, std::uintptr_t c, std::uintptr_t d) {
  return kGuestHooks[kSlot / kMaxCuptiCopies].second(guest_targets[kSlot], {a, b, c, d});
}

template <std::size_t... kSlot>
void* GuestThunkAt(std::size_t slot, std::index_sequence<kSlot...> /*slots*/) {
  constexpr std::array kThunks = {GuestThunk<kSlot>...};
  return reinterpret_cast<void*>(kThunks[slot]);
}

}  // namespace

void* HookGuestCall(std::string_view symbol, void* real) {
  const auto* hook = std::ranges::find(kGuestHooks, symbol, [](auto& each) { return each.first; });
  if (hook == kGuestHooks.end()) return real;
  const std::size_t first = (hook - kGuestHooks.begin()) * kMaxCuptiCopies;
  for (std::size_t slot = first; slot < first + kMaxCuptiCopies; ++slot) {
    void* found = nullptr;
    if (guest_targets[slot].compare_exchange_strong(found, real) || found == real) {
      return GuestThunkAt(slot, std::make_index_sequence<guest_targets.size()>());
    }
  }
  return real;
}

}  // namespace cupti_exporter
