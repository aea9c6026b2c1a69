#include "preload/gpu_time/events/governor.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "preload/state/active_share.h"

namespace cupti_exporter {
namespace {

constexpr double kBudget = 0.0075;
constexpr Nanos kEpoch = 1'700'000'000 * kSecond;

Governor After(std::uint64_t launches_a_second, std::uint64_t long_launches = 0) {
  Governor governor(kBudget);
  governor.Observe({.launches = launches_a_second}, long_launches, Governor::kStartUpSamples,
                   kSecond);
  return governor;
}

// Follows the plans as the timer does, and visits each stretch in which the window is open.
template <typename Visit>
void ForEachWindow(const Governor& governor, Nanos length, Visit visit) {
  for (Nanos now = kEpoch; now < kEpoch + length;) {
    const Governor::Plan plan = governor.At(now);
    ASSERT_GT(plan.until, now);
    if (plan.samples > 0) visit(now, plan.until);
    now = plan.until;
  }
}

double OpenShare(const Governor& governor) {
  constexpr Nanos kLength = 5000 * kSecond;
  Nanos open = 0;
  ForEachWindow(governor, kLength, [&](Nanos start, Nanos end) { open += end - start; });
  return static_cast<double>(open) / kLength;
}

TEST(Governor, DearSamplesMakeWindowsNarrower) {
  Governor governor = After(1000);
  const double cheap = OpenShare(governor);
  governor.ObserveCost(1000, 1000 * (4 * kSampleCost));
  EXPECT_NEAR(OpenShare(governor), cheap / 4, cheap / 30);
  governor.ObserveCost(10'000, 0);
  EXPECT_EQ(OpenShare(governor), cheap);
}

TEST(Governor, SpendsMostOfTheBudgetAndNoMore) {
  for (const std::uint64_t launches : {1'000, 10'000, 50'000, 100'000}) {
    const Governor governor = After(launches);
    // Within a window, this share of the time goes to timing.
    const double timing = Cost(launches, kSampleCost) / (kSecond + Cost(launches, kSampleCost));
    const double cost = OpenShare(governor) * timing + HookCost({.launches = launches}) / kSecond +
                        governor.extra_sample_budget();
    EXPECT_LE(cost, kBudget * 1.001) << launches;
    EXPECT_GE(cost, kBudget * 0.6) << launches;
  }
}

TEST(Costs, OfTheHooksLieBetweenTheMostMeasuredAndThreeTimesThat) {
  const auto expect = [](const Load& load, Nanos elapsed, double measured_ns) {
    EXPECT_GE(MostHookCost(load, elapsed), measured_ns);
    EXPECT_LE(MostHookCost(load, elapsed), 3 * measured_ns);
  };
  const Load step_of_pytorch{.calls = 4270, .launches = 255, .timed_calls = 13};
  expect(step_of_pytorch, 12 * kMillisecond, 240e3);
  expect(step_of_pytorch, 6 * kMillisecond, 85e3);
  const Load step_of_jax{.calls = 70, .launches = 2, .graph_changes = 27};
  expect(step_of_jax, 6800 * kMicrosecond, 49e3);
  expect({.calls = 1000, .launches = 1000}, 4400 * kMicrosecond, 72e3);  // A native loop.
  expect({.calls = 1'000'000, .launches = 1}, kSecond, 2e6);             // Polling.
}

TEST(Governor, CoversACheapJobFully) { EXPECT_EQ(OpenShare(After(100)), 1); }

TEST(Governor, TimesTheFirstLaunchesWhateverTheyCost) {
  Governor governor(kBudget);
  governor.Observe({.launches = 1'000'000}, 0, Governor::kStartUpSamples - 1, kSecond);
  EXPECT_EQ(OpenShare(governor), 1);
  governor.Observe({}, 0, 1, kSecond);
  EXPECT_LT(OpenShare(governor), 0.01);
  EXPECT_GT(OpenShare(governor), 0);
}

TEST(Governor, NestsABusierRanksWindowsInThoseOfOthers) {
  const Governor quiet = After(2'000);
  int windows = 0;
  ForEachWindow(After(200'000), 1000 * kSecond, [&](Nanos start, Nanos end) {
    ++windows;
    EXPECT_GT(quiet.At(start).samples, 0);
    EXPECT_GE(quiet.At(start).until, end);
  });
  EXPECT_GT(windows, 500);
}

TEST(Governor, CoversLongWorkMoreWidely) {
  const Governor governor = After(20'000, 50);
  EXPECT_EQ(governor.coverage().long_work, 1);
  EXPECT_LT(governor.coverage().all, 0.02);
}

TEST(Governor, LocksOntoNoStepPeriod) {
  for (const Nanos milliseconds : {50, 100, 250, 333, 500, 1000, 2000, 10'000}) {
    const Nanos period = milliseconds * kMillisecond;
    std::array<double, 10> phases{};
    ForEachWindow(After(50'000), 10'000 * kSecond, [&](Nanos start, Nanos end) {
      phases[std::midpoint(start, end) % period * 10 / period] += static_cast<double>(end - start);
    });
    EXPECT_LT(std::ranges::max(phases), 1.3 * std::ranges::min(phases)) << milliseconds;
  }
}

TEST(Governor, EarnsNothingFromIdleTime) {
  Governor governor = After(50'000);
  const double busy = governor.coverage().all;
  for (int second = 0; second < 600; ++second) governor.Observe({}, 0, 0, kSecond);
  EXPECT_EQ(governor.coverage().all, busy);
  governor.Observe({.launches = 1}, 0, 0, kSecond);
  EXPECT_NEAR(governor.coverage().all, busy, busy / 100);
}

TEST(Governor, EarnsNothingFromRestsInsideATick) {
  Governor bursts = After(3'000);
  bursts.SetActiveShare(1.0 / 3);
  EXPECT_NEAR(bursts.coverage().all, After(9'000).coverage().all, 1e-6);
}

TEST(Governor, DoesNotCountIdleTicksAsRestsToo) {
  Governor governor = After(3'000);
  for (int tick = 0; tick < 600; ++tick)
    governor.Observe({.launches = tick % 3 == 2 ? 150U : 0U}, 0, 0, 50 * kMillisecond);
  const double busy = governor.coverage().all;
  governor.SetActiveShare(1.0 / 3);
  EXPECT_NEAR(governor.coverage().all, busy, busy / 20);
}

TEST(ActiveShare, FollowsTheRestsThatCount) {
  ActiveShare share;
  Nanos now = kEpoch;
  std::uint64_t rested = 0;
  const auto after = [&](int seconds, Nanos rest, bool counts) {
    for (; seconds > 0; --seconds) share.Observe(now += kSecond, rested += rest, counts);
    return share.get();
  };
  EXPECT_EQ(after(1, 60 * kSecond, true), 1);  // All of that came before the first launch.
  EXPECT_DOUBLE_EQ(after(1, kSecond * 3 / 4, true), 0.25);
  EXPECT_EQ(after(30, kSecond, true), ActiveShare::kLeast);
  EXPECT_GT(after(10, 0, true), 0.95);
  EXPECT_EQ(after(1, kSecond, false), 1);
}

TEST(Governor, LearnsInOneTickThatTheJobHasSpedUp) {
  Governor governor = After(100);
  governor.Observe({.launches = 2'500}, 0, 0, 50 * kMillisecond);
  EXPECT_LT(governor.coverage().all, 1.1 * After(50'000).coverage().all);
}

}  // namespace
}  // namespace cupti_exporter
