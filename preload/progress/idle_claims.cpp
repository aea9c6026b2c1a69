#include "preload/progress/idle_claims.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace cupti_exporter {
namespace {

// A cause that has this much of a stall counts it as one of its own.
constexpr double kLeastOfStall = 50 * kMillisecond;

// Busy time becomes known a little late, so the measure swings about the claims. A claim may be
// granted this much more, and keeps this much of what it was not granted.
constexpr double kMostBeyondClaim = 0.25;
constexpr double kKeptOfClaim = 0.5;

// Even with a full queue, a GPU takes up to this long from one kernel to the next.
constexpr double kMostBetweenKernels = 2 * kMicrosecond;

// In the order in which they are granted. The claims of short gaps are the small difference between
// a launch's cost and its duration. That of other processes is only a bound, since much of their
// time is within this one's kernels.
enum class Basis { kPauses, kShortGaps, kOtherProcesses };

Basis BasisOf(std::size_t index) {
  const auto cause = wire::IdleCause(index);
  if (cause == wire::IdleCause::launch || cause == wire::IdleCause::sync) return Basis::kShortGaps;
  return cause == wire::IdleCause::shared_gpu ? Basis::kOtherProcesses : Basis::kPauses;
}

}  // namespace

void IdleClaims::Claim(wire::IdleCause cause, double time, bool in_stall) {
  Account& account = Of(cause);
  account.claimed += time;
  if (!in_stall) return;
  account.in_stalls += time;
  const bool counted = account.in_present_stall >= kLeastOfStall;
  account.in_present_stall += time;
  if (!counted && account.in_present_stall >= kLeastOfStall) ++account.stalls;
  account.longest_stall = std::max(account.longest_stall, account.in_present_stall);
}

void IdleClaims::ClaimForRequests(double time) {
  Claim(wire::IdleCause::host, time, false);
  for_requests_ += time;
}

void IdleClaims::NoteSite(wire::IdleCause cause, const Site& site, double weight) {
  Of(cause).sites.Add(site, weight);
}

void IdleClaims::EndStall() {
  for (Account& account : accounts_) account.in_present_stall = 0;
}

IdleClaims::Amounts IdleClaims::Grant(double measured, std::uint64_t launches) const {
  Amounts granted{};
  double left = measured;
  const auto grant = [&](auto wanted) {
    double all = 0;
    for (std::size_t cause = 0; cause < kIdleCauses; ++cause) all += wanted(cause);
    if (all <= 0) return;
    const double share = std::min(left / all, 1.0);
    for (std::size_t cause = 0; cause < kIdleCauses; ++cause)
      granted[cause] += share * wanted(cause);
    left = std::max(left - share * all, 0.0);
  };
  for (const Basis next : {Basis::kPauses, Basis::kShortGaps, Basis::kOtherProcesses})
    grant([&](std::size_t cause) { return BasisOf(cause) == next ? accounts_[cause].claimed : 0; });
  grant([&](std::size_t cause) {
    const bool launching = wire::IdleCause(cause) == wire::IdleCause::launch;
    return kMostBeyondClaim * accounts_[cause].claimed +
           (launching ? kMostBetweenKernels * static_cast<double>(launches) : 0);
  });
  return granted;
}

void IdleClaims::Describe(const Account& account, wire::IdleT& row) {
  const auto total = static_cast<double>(row.total_ns);
  if (account.claimed > 0)
    row.stall_ns = static_cast<std::uint64_t>(total * account.in_stalls / account.claimed);
  row.stalls = account.stalls;
  row.longest_stall_ns = static_cast<std::uint64_t>(account.longest_stall);
  double all = 0;
  for (const auto& [line, site] : account.sites.totals()) all += site.amount;
  if (all <= 0 || (row.site = account.sites.MainLine()).empty()) return;
  const SiteTotals::Total& site = account.sites.totals().at(row.site);
  row.library = SiteTotals::MainLibraryOf(site);
  row.site_ns = static_cast<std::uint64_t>(total * site.amount / all);
}

wire::WindowT IdleClaims::Settle(std::uint64_t measured, std::uint64_t launches,
                                 wire::IdleCause rest) {
  const Amounts granted = Grant(static_cast<double>(measured), launches);
  wire::WindowT window;
  std::uint64_t left = measured;
  for (std::size_t index = 0; index < kIdleCauses; ++index) {
    const auto cause = wire::IdleCause(index);
    Account& account = accounts_[index];
    const std::uint64_t amount = std::min(static_cast<std::uint64_t>(granted[index]), left);
    left -= amount;
    if (amount > 0 || account.stalls > 0) {
      wire::IdleT& row = IdleRow(window, cause);
      row.total_ns = amount;
      Describe(account, row);
    }
    double kept = 0;
    if (account.claimed > 0 && BasisOf(index) == Basis::kPauses)
      kept = kKeptOfClaim * std::max(1 - granted[index] / account.claimed, 0.0);
    if (cause == wire::IdleCause::host && account.claimed > 0) {
      window.requests_ns =
          static_cast<std::uint64_t>(static_cast<double>(amount) * for_requests_ / account.claimed);
      for_requests_ *= kept;
    }
    account = {
        kept * account.claimed, kept * account.in_stalls, account.in_present_stall, 0, 0, {}};
  }
  // Rounding leaves a few nanoseconds.
  if (left < kIdleCauses && !window.idle.empty()) {
    window.idle.front()->total_ns += left;
  } else if (left > 0) {
    IdleRow(window, rest).total_ns += left;
  }
  return window;
}

}  // namespace cupti_exporter
