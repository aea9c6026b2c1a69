// The causes of idle time, and the windows that keep them.
#include <gtest/gtest.h>

#include <cmath>

#include "preload/progress/gpu_gaps.h"
#include "preload/progress/idle_ledger.h"
#include "preload/progress/start_up.h"
#include "preload/progress/window_history.h"
#include "preload/python/activity.h"

namespace cupti_exporter {
namespace {

using wire::IdleCause;
using ByCause = std::map<std::string, double>;

class Gaps : public testing::Test {
 protected:
  Gaps() {
    Launch(0.001);
    Stay(1);
    gaps_.Enter({.starting = false});
    Launch(0.001);
    Settle(1);
  }

  static Nanos Milliseconds(double amount) { return std::llround(amount * kMillisecond); }

  void Launch(double duration, bool is_new = false) {
    gaps_.Launched({now_, Milliseconds(duration), true, is_new, Milliseconds(duration)});
  }
  void Pass(double time) { gaps_.AdvanceTo(now_ += Milliseconds(time)); }
  // Returns in how many of its milliseconds the GPU was idle.
  int Stay(int milliseconds, Activity activity = Activity::kOther, const char* line = "a.py:1 f") {
    int idle = 0;
    for (int each = 0; each < milliseconds; ++each) {
      SiteNotes::Reading reading{now_ + kMillisecond / 2, kMillisecond, {line, ""}, false};
      reading.activity = activity;
      idle += gaps_.Read(reading) ? 1 : 0;
      Pass(1);
    }
    return idle;
  }
  void Call(CallKind kind, double time) {
    gaps_.Called({now_, kind, 0});
    now_ += Milliseconds(time);
    gaps_.Called({now_, kind, Milliseconds(time)});
  }
  ByCause Settle(double measured, std::uint64_t waits = 0) {
    window_ = gaps_.Settle(Milliseconds(measured), waits);
    ByCause causes;
    std::uint64_t all = 0;
    for (const auto& row : window_.idle) {
      all += row->total_ns;
      const double time = std::round(static_cast<double>(row->total_ns) / kMillisecond);
      if (time > 0) causes[EnumNameIdleCause(row->cause)] = time;
    }
    EXPECT_EQ(all, static_cast<std::uint64_t>(Milliseconds(measured)));
    return causes;
  }

  Nanos now_ = kSecond;
  GpuGaps gaps_{now_};
  wire::WindowT window_;
};

TEST_F(Gaps, WorkThatTheQueueHidesGetsNoTime) {
  Launch(50);
  EXPECT_EQ(Stay(40, Activity::kCollector), 0);
  EXPECT_EQ(Stay(30, Activity::kInput, "data.py:5 read"), 20);
  Stay(10);
  Launch(1);
  EXPECT_EQ(Settle(30), (ByCause{{"input", 20}, {"host", 10}}));
  EXPECT_EQ(IdleRow(window_, IdleCause::input).site, "data.py:5 read");
}

TEST_F(Gaps, AWaitCorrectsASmallErrorButDoesNotEmptyAnotherStream) {
  Launch(50);
  Call(CallKind::kWait, 1);
  EXPECT_EQ(Stay(43), 0);
  Call(CallKind::kWait, 1);
  EXPECT_EQ(Stay(5), 5);
}

TEST_F(Gaps, ALongWaitShowsThatTheGpuWasBusyUntilThen) {
  Launch(1);
  Stay(30);
  Call(CallKind::kWait, 20);
  Stay(10, Activity::kInput);
  Launch(1);
  EXPECT_EQ(Settle(10).count("unexplained"), 0U);
}

TEST_F(Gaps, AFreeCountsOnlyOnceTheGpuIsDone) {
  Launch(30);
  Call(CallKind::kFree, 40);
  Call(CallKind::kAllocate, 5);
  Launch(1);
  EXPECT_EQ(Settle(15), (ByCause{{"allocator", 15}}));
}

TEST_F(Gaps, ShortOnesAreTheLaunchesOrTheWaits) {
  for (const std::uint64_t waits : {0, 100}) {
    for (int launch = 0; launch < 999; ++launch) {
      Launch(0.01);
      Pass(0.03);
    }
    Launch(0.01);
    EXPECT_EQ(Settle(20, waits), (ByCause{{waits > 0 ? "sync" : "launch", 20}}));
  }
}

TEST_F(Gaps, WithNoStacksAPauseThatEndsInNewCodeIsCompilation) {
  Pass(200);
  Call(CallKind::kLoad, 10);
  Launch(0.001);
  Pass(50);
  Launch(0.001, true);
  Pass(70);
  Launch(0.001);
  EXPECT_EQ(Settle(330), (ByCause{{"compile", 260}, {"host", 70}}));
}

TEST_F(Gaps, WhatNoClaimCoversIsUnexplainedAndClaimsGetNoMoreThanWasMeasured) {
  Stay(100, Activity::kInput);
  Launch(0.001);
  EXPECT_EQ(Settle(300), (ByCause{{"input", 125}, {"unexplained", 175}}));
  Stay(100, Activity::kInput);
  Launch(0.001);
  EXPECT_EQ(Settle(40), (ByCause{{"input", 40}}));
}

TEST_F(Gaps, AWaitBeyondTheWorkIsAnotherProcesssTurnOnlyIfProbesWereHeldUp) {
  const auto step_with = [&](ProbeTally probes) {
    Launch(10);
    Call(CallKind::kWait, 50);
    Stay(20, Activity::kInput);
    Launch(0.001);
    gaps_.SeeProbes(probes);
    return Settle(60);
  };
  const ByCause alone{{"input", 25}, {"unexplained", 35}};
  EXPECT_EQ(step_with({.held_up = 1, .all = 1}), alone);
  EXPECT_EQ(step_with({.held_up = 3, .all = 40}), alone);
  EXPECT_EQ(step_with({.held_up = 13, .all = 50}), (ByCause{{"input", 20}, {"shared_gpu", 40}}));
  Launch(10'000);
  Pass(10'000);
  gaps_.SeeProbes({.held_up = 13, .all = 50});
  Settle(0);
  EXPECT_EQ(step_with({.held_up = 13, .all = 50}), alone);
}

TEST_F(Gaps, EvidenceOfOtherProcessesLastsWhileWorkIsLateButStrayProbesDoNotAddUp) {
  const auto late_second_with = [&](std::uint64_t held_up) {
    Launch(880);
    Call(CallKind::kWait, 1000);
    gaps_.SeeProbes({.held_up = held_up, .all = held_up});
    return Settle(120);
  };
  const auto is_shared = [](const ByCause& idle) { return idle.contains("shared_gpu"); };
  for (int second = 0; second < 30; ++second)
    EXPECT_FALSE(is_shared(late_second_with(second / 5))) << second;
  for (int second = 0; second < 15; ++second) EXPECT_TRUE(is_shared(late_second_with(8))) << second;
  for (int second = 0; second < 60; ++second) late_second_with(8);
  EXPECT_FALSE(is_shared(late_second_with(8)));
}

TEST_F(Gaps, OtherProcessesGetNoMoreOfAFullQueueThanTheirShareOfProbes) {
  Launch(1000);
  Pass(1000);
  gaps_.SeeProbes({.held_up = 2, .all = 10});
  EXPECT_EQ(Settle(400), (ByCause{{"shared_gpu", 250}, {"unexplained", 150}}));
}

TEST_F(Gaps, AStallIsCountedOnceOverSeveralWindowsAndACheckpointIsNoUsualGap) {
  Stay(150, Activity::kCheckpoint);
  Settle(150);
  EXPECT_EQ(IdleRow(window_, IdleCause::checkpoint).stalls, 1U);
  Stay(150, Activity::kCheckpoint);
  Launch(0.001);
  Settle(150);
  const wire::IdleT& row = IdleRow(window_, IdleCause::checkpoint);
  EXPECT_EQ(row.stalls, 0U);
  EXPECT_NEAR(row.longest_stall_ns, 300 * kMillisecond, kMillisecond);
  EXPECT_LT(gaps_.longest_gap(), kMillisecond);
  Stay(200, Activity::kInput);
  Launch(0.001);
  EXPECT_EQ(gaps_.longest_gap(), 200 * kMillisecond);
}

TEST_F(Gaps, ARareReadingAtTheStartOfAStallDoesNotTakeAllOfIt) {
  const auto read_after = [&](double time, Nanos weight, Activity activity) {
    Pass(time);
    SiteNotes::Reading reading{now_, weight, {"a.py:1 f", ""}, false};
    reading.activity = activity;
    gaps_.Read(reading);
  };
  for (const double queue : {80, 110}) {
    Launch(queue);
    read_after(queue + 10, 300 * kMillisecond, Activity::kOther);
    read_after(290, 0, Activity::kCheckpoint);
    Launch(0.001);
    EXPECT_EQ(Settle(300), (ByCause{{"checkpoint", 290}, {"host", 10}}));
  }
}

TEST_F(Gaps, TheWaitsOfACheckpointsCopiesAreTheCheckpoints) {
  for (const Activity activity : {Activity::kCheckpoint, Activity::kOther}) {
    Launch(0.001);
    for (int tensor = 0; tensor < 200; ++tensor) {
      Call(CallKind::kCopy, 0.5);
      gaps_.Launched({now_, Milliseconds(0.3), false, false, Milliseconds(0.3)});
    }
    Stay(60, activity);
    Launch(0.001);
    EXPECT_EQ(Settle(100), activity == Activity::kCheckpoint
                               ? (ByCause{{"checkpoint", 100}})
                               : (ByCause{{"host", 60}, {"sync", 40}}));
  }
}

TEST_F(Gaps, ReadingTimersIsTuningOnlyInsideAConvolution) {
  gaps_.Enter({.starting = false, .tuning = true});
  Stay(30, Activity::kConvolution);
  Stay(60);
  Launch(0.001);
  EXPECT_EQ(Settle(90), (ByCause{{"compile", 30}, {"host", 60}}));
}

TEST_F(Gaps, AnEventLoopAwaitsRequestsAndAStoppedJobHasNoOtherCause) {
  Stay(200, Activity::kEventLoop);
  EXPECT_EQ(Settle(200), (ByCause{{"host", 200}}));
  EXPECT_NEAR(window_.requests_ns, 200 * kMillisecond, kMillisecond);
  Stay(200, Activity::kInput);
  gaps_.Enter({.starting = false, .stopped = true});
  EXPECT_EQ(Settle(200), (ByCause{{"stopped", 200}}));
}

TEST(IdleLedger, ExpectsNoQueueOfACollectivesWaitsForOtherRanks) {
  Shapes shapes;
  const auto kernel = [&](const char* name) {
    const ShapeId id = shapes.Id({Shape::Kind::kKernel, 0, 0, false, shapes.NameId(name)});
    shapes.hints(id).shortest_ns = kMillisecond;
    return id;
  };
  std::vector<LoggedLaunch> launches{
      {kSecond, kernel("gemm"), 0, true, false},
      {kSecond, kernel("ncclDevKernel_AllGather_RING_LL"), 0, true, false}};
  GpuTimes times;
  times.mean_ns.resize(shapes.size());
  times.mean_ns[launches[0].shape] = 4 * kMillisecond;
  times.mean_ns[launches[1].shape] = 3e9F;

  IdleLedger ledger(shapes, 0);
  ledger.Learn(times);
  ledger.Follow({}, launches, {}, {}, kSecond);
  EXPECT_EQ(launches[0].lead, 4 * kMillisecond);
  EXPECT_EQ(ledger.busy_until(), kSecond + 5 * kMillisecond);
}

TEST(StartUp, OutlastsLoadingButNotALoop) {
  const auto looks = [](std::size_t kernels, bool any_new) {
    int count = 0;
    for (StartUp start_up; !start_up.over() && count < 1000; ++count)
      start_up.Looked(kernels, any_new);
    return count;
  };
  EXPECT_EQ(looks(0, false), 1000);
  EXPECT_EQ(looks(30, false), 2);
  EXPECT_EQ(looks(1, false), 10);
  EXPECT_EQ(looks(30, true), 20);
}

TEST(WindowHistory, KeepsAWeekWholeWithItsLatestSecondsAndTheEndsOfStartUpAndWork) {
  WindowHistory history;
  wire::SnapshotT snapshot;
  wire::ProgressT& progress = *(snapshot.progress = std::make_unique<wire::ProgressT>());
  for (auto* calls : {&progress.allocator, &progress.warm_up_loads, &progress.later_loads,
                      &progress.host_exchanges}) {
    *calls = std::make_unique<wire::Calls>();
  }
  const auto pass = [&](int count, Nanos each, bool starting, std::uint64_t launches) {
    for (int at = 0; at < count; ++at) {
      wire::WindowT window;
      window.wall_ns = each;
      window.starting = starting;
      window.launches = launches;
      progress.pause_ns += 7;
      snapshot.windows.clear();
      history.Add(std::move(window), snapshot);
      history.Fill(snapshot);
    }
  };
  pass(30, kSecond, true, 1);
  pass(1000, 600 * kSecond, false, 1);
  pass(300, kSecond, false, 1);
  EXPECT_EQ(snapshot.windows.size(), WindowHistory::kMostWindows);
  EXPECT_LE(snapshot.windows[WindowHistory::kMostWindows - 3]->wall_ns, 2 * kSecond);
  pass(500, kSecond, false, 0);

  std::map<std::string, std::uint64_t> sums;
  for (const auto& window : snapshot.windows) {
    sums[window->starting       ? "starting"
         : window->launches > 0 ? "work"
                                : "rest"] += window->wall_ns / kSecond;
    sums["pause"] += window->pause_ns;
  }
  EXPECT_EQ(sums, (std::map<std::string, std::uint64_t>{
                      {"starting", 30}, {"work", 600'300}, {"rest", 500}, {"pause", 7 * 1830}}));
}

TEST(WindowHistory, GivesALateSampleToTheWindowsOfItsTime) {
  WindowHistory history;
  wire::SnapshotT snapshot;
  wire::ProgressT& progress = *(snapshot.progress = std::make_unique<wire::ProgressT>());
  for (auto* calls : {&progress.allocator, &progress.warm_up_loads, &progress.later_loads,
                      &progress.host_exchanges}) {
    *calls = std::make_unique<wire::Calls>();
  }
  for (int second = 0; second < 4; ++second) {
    wire::WindowT window;
    window.wall_ns = kSecond;
    history.Add(std::move(window), snapshot);
  }
  UsageSpan sample{101'750 * kMillisecond, 102'750 * kMillisecond, {}};
  sample.usage.joules = 400;
  history.Spread(sample, 104 * kSecond);
  history.Fill(snapshot);
  std::vector<double> joules;
  joules.reserve(snapshot.windows.size());
  for (const auto& each : snapshot.windows)
    joules.push_back(each->usage ? each->usage->joules : -1);
  EXPECT_EQ(joules, (std::vector<double>{-1, 100, 300, -1}));
}

TEST(WindowHistory, LeavesASuspensionOutOfWhatHooksHaveTimed) {
  WindowHistory history;
  wire::SnapshotT snapshot;
  wire::ProgressT& progress = *(snapshot.progress = std::make_unique<wire::ProgressT>());
  for (auto* calls : {&progress.allocator, &progress.warm_up_loads, &progress.later_loads})
    *calls = std::make_unique<wire::Calls>();
  snapshot.steps = std::make_unique<wire::StepsT>();
  snapshot.steps->basis = "nvtx";
  wire::HistogramT& steps = *(snapshot.steps->durations = std::make_unique<wire::HistogramT>());
  steps.counts = {0};
  const auto second_with = [&](std::uint64_t call) {
    ++steps.counts[0];
    steps.sum_ns = snapshot.sync_wait_ns += call;
    progress.host_exchanges = std::make_unique<wire::Calls>(1, steps.sum_ns);
    wire::WindowT window;
    window.wall_ns = kSecond;
    snapshot.windows.clear();
    history.Add(std::move(window), snapshot);
    history.Fill(snapshot);
    const wire::WindowT& last = *snapshot.windows.back();
    return std::tuple(last.sync_waits->total_ns(), last.exchange_ns, last.timed_steps != nullptr);
  };
  second_with(7);
  progress.suspended_ns = 100 * kSecond;
  EXPECT_EQ(second_with(7), std::tuple(7, 7, false));
  EXPECT_EQ(second_with(100 * kSecond + 7), std::tuple(7, 7, false));
  EXPECT_EQ(second_with(7), std::tuple(7, 7, true));
}

// Takes paths, innermost first, each with its function after a space. A leading @ is a package's.
Activity ActivityOf(std::initializer_list<std::string> frames, bool collecting = false) {
  python::ActivityChoice choice;
  for (std::string path : frames) {
    const std::string function = path.substr(path.rfind(' ') + 1);
    path.resize(path.rfind(' '));
    if (path.starts_with('@')) path.replace(0, 1, "/env/lib/python3.12/site-packages/");
    if (path.starts_with('%')) path.replace(0, 1, "/env/lib/python3.12/");
    choice.Add(path, python::ActivityChoice::NeedsFunction(path) ? function : "");
  }
  return choice.Result(collecting);
}

TEST(ActivityChoice, TheOutermostFrameThatTellsDecides) {
  using enum Activity;
  const std::string loader = "@torch/utils/data/dataloader.py __next__";
  const std::string compiler = "@torch/_dynamo/convert_frame.py __call__";
  const std::string importing = "<frozen importlib._bootstrap> _find_and_load";
  EXPECT_EQ(ActivityOf({"@torch/serialization.py save", "data.py __getitem__", loader, "a.py f"}),
            kInput);
  EXPECT_EQ(ActivityOf({"%selectors.py select", "%multiprocessing/queues.py get", loader}), kInput);
  EXPECT_EQ(ActivityOf({"%shutil.py rmtree", "@transformers/trainer.py _save_checkpoint"}),
            kCheckpoint);
  EXPECT_EQ(ActivityOf({"a.py save_checkpoint"}), kCheckpoint);
  EXPECT_EQ(ActivityOf({"@torch/serialization.py load", "a.py f"}), kOther);
  EXPECT_EQ(ActivityOf({"@torch/utils/checkpoint.py save_on_cpu", "checkpoint/a.py f"}), kOther);
  EXPECT_EQ(ActivityOf({"@triton/backends/nvidia/driver.py __call__", "a.py f"}), kOther);
  EXPECT_EQ(ActivityOf({compiler, importing, "a.py f"}), kOther);
  EXPECT_EQ(ActivityOf({importing, compiler, "a.py f", importing}), kCompile);
  EXPECT_EQ(ActivityOf({loader, "a.py f"}, true), kCollector);
  EXPECT_EQ(ActivityOf({compiler, "a.py f"}, true), kCompile);
}

TEST(ActivityChoice, AnEventLoopIsIdleOnlyWithNothingInsideIt) {
  using enum Activity;
  const std::string loop = "%asyncio/base_events.py _run_once";
  EXPECT_EQ(ActivityOf({"%selectors.py select", loop, "serve.py main"}), kEventLoop);
  EXPECT_EQ(ActivityOf({"%threading.py wait", "%queue.py get", "/tmp/ipykernel_7/1.py f", loop}),
            kBlocked);
  EXPECT_EQ(ActivityOf({"@tokenizers/a.py encode", loop}), kOther);
}

}  // namespace
}  // namespace cupti_exporter
