#include "preload/progress/window_history.h"

#include <gtest/gtest.h>

namespace cupti_exporter {
namespace {

class Windows : public testing::Test {
 protected:
  Windows() {
    for (auto* calls : {&progress_.allocator, &progress_.warm_up_loads, &progress_.later_loads,
                        &progress_.host_exchanges}) {
      *calls = std::make_unique<wire::Calls>();
    }
  }

  WindowHistory history_;
  wire::SnapshotT snapshot_;
  wire::ProgressT& progress_ = *(snapshot_.progress = std::make_unique<wire::ProgressT>());
};

TEST_F(Windows, KeepsAWeekWholeWithItsLatestSecondsAndTheEndsOfStartUpAndWork) {
  const auto pass = [&](int count, Nanos each, bool starting, std::uint64_t launches) {
    for (int at = 0; at < count; ++at) {
      wire::WindowT window;
      window.wall_ns = each;
      window.starting = starting;
      window.launches = launches;
      progress_.pause_ns += 7;
      snapshot_.windows.clear();
      history_.Add(std::move(window), snapshot_);
      history_.Fill(snapshot_);
    }
  };
  pass(30, kSecond, true, 1);
  pass(1000, 600 * kSecond, false, 1);
  pass(300, kSecond, false, 1);
  EXPECT_EQ(snapshot_.windows.size(), WindowHistory::kMostWindows);
  EXPECT_LE(snapshot_.windows[WindowHistory::kMostWindows - 3]->wall_ns, 2 * kSecond);
  pass(500, kSecond, false, 0);

  std::map<std::string, std::uint64_t> sums;
  for (const auto& window : snapshot_.windows) {
    sums[window->starting       ? "starting"
         : window->launches > 0 ? "work"
                                : "rest"] += window->wall_ns / kSecond;
    sums["pause"] += window->pause_ns;
  }
  EXPECT_EQ(sums, (std::map<std::string, std::uint64_t>{
                      {"starting", 30}, {"work", 600'300}, {"rest", 500}, {"pause", 7 * 1830}}));
}

TEST_F(Windows, GivesALateSampleToTheWindowsOfItsTime) {
  for (int second = 0; second < 4; ++second) {
    wire::WindowT window;
    window.wall_ns = kSecond;
    history_.Add(std::move(window), snapshot_);
  }
  UsageSpan sample{101'750 * kMillisecond, 102'750 * kMillisecond, {}};
  sample.usage.joules = 400;
  history_.Spread(sample, 104 * kSecond);
  history_.Fill(snapshot_);
  std::vector<double> joules;
  joules.reserve(snapshot_.windows.size());
  for (const auto& each : snapshot_.windows)
    joules.push_back(each->usage ? each->usage->joules : -1);
  EXPECT_EQ(joules, (std::vector<double>{-1, 100, 300, -1}));
}

TEST_F(Windows, LeavesASuspensionOutOfWhatHooksHaveTimed) {
  snapshot_.steps = std::make_unique<wire::StepsT>();
  snapshot_.steps->basis = "nvtx";
  wire::HistogramT& steps = *(snapshot_.steps->durations = std::make_unique<wire::HistogramT>());
  steps.counts = {0};
  const auto second_with = [&](std::uint64_t call) {
    ++steps.counts[0];
    steps.sum_ns = snapshot_.sync_wait_ns += call;
    progress_.host_exchanges = std::make_unique<wire::Calls>(1, steps.sum_ns);
    wire::WindowT window;
    window.wall_ns = kSecond;
    snapshot_.windows.clear();
    history_.Add(std::move(window), snapshot_);
    history_.Fill(snapshot_);
    const wire::WindowT& last = *snapshot_.windows.back();
    return std::tuple(last.sync_waits->total_ns(), last.exchange_ns, last.timed_steps != nullptr);
  };
  second_with(7);
  progress_.suspended_ns = 100 * kSecond;
  EXPECT_EQ(second_with(7), std::tuple(7, 7, false));
  EXPECT_EQ(second_with(100 * kSecond + 7), std::tuple(7, 7, false));
  EXPECT_EQ(second_with(7), std::tuple(7, 7, true));
}

}  // namespace
}  // namespace cupti_exporter
