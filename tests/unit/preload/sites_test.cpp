#include <gtest/gtest.h>

#include <cmath>

#include "preload/progress/idle_sites.h"
#include "preload/progress/work_sites.h"
#include "preload/python/own_readings.h"
#include "preload/python/site_choice.h"
#include "preload/report/site_rows.h"

namespace cupti_exporter {
namespace {

// The positions of the site and of its library's frame, or -1.
std::pair<int, int> ChosenOf(std::initializer_list<std::string_view> paths, bool main = true) {
  python::SiteChoice choice;
  python::Address position = 0;
  for (const std::string_view path : paths) {
    if (choice.Add({position++, 0, 1, 0, 0}, path)) break;
  }
  const auto chosen = choice.Result(main);
  if (!chosen) return {-1, -1};
  return {chosen->site.address, chosen->library ? static_cast<int>(chosen->library->address) : -1};
}

constexpr std::string_view kTorchFile = "/env/lib/python3.12/site-packages/torch/nn/module.py";
constexpr std::string_view kVllmFile = "/usr/local/lib/python3.12/dist-packages/vllm/engine.py";
constexpr std::string_view kThreadingFile = "/usr/lib64/python3.14t/threading.py";

TEST(SiteChoice, TakesTheUsersCodeWhereverItIsKept) {
  for (const char* path : {"train.py", "/home/a/python3-work/train.py", "/home/a/bin/train.py",
                           "/srv/my-packages/a.py", "/tmp/ipykernel_7/123.py",
                           "<ipython-input-3-ab>", "<stdin>", "<python-input-0>"}) {
    EXPECT_EQ(ChosenOf({kTorchFile, path, "main.py"}), std::pair(1, 0)) << path;
  }
}

TEST(SiteChoice, SkipsGeneratedCode) {
  const std::string inductors = "/scratch/ab/c" + std::string(51, 'q') + ".py";
  EXPECT_EQ(ChosenOf({inductors, "<eval_with_key>.3", "<string>", "__init__",
                      "/tmp/__autograph_generated_filex1.py", "train.py"}),
            std::pair(5, -1));
}

TEST(SiteChoice, NamesWhereTheInnermostPackageWasEntered) {
  EXPECT_EQ(ChosenOf({kThreadingFile, kTorchFile, kThreadingFile, kTorchFile, kVllmFile, kTorchFile,
                      "a.py"}),
            std::pair(6, 3));
  EXPECT_EQ(ChosenOf({kThreadingFile, "<frozen os>", "a.py"}), std::pair(2, 1));
}

TEST(SiteChoice, WithoutTheUsersCodeSkipsOnlyFrameworks) {
  EXPECT_EQ(ChosenOf({kTorchFile, kVllmFile, kVllmFile, "/env/bin/vllm"}), std::pair(1, 0));
  EXPECT_EQ(ChosenOf({kTorchFile, kVllmFile, kThreadingFile, "<string>"}), std::pair(1, 0));
  EXPECT_EQ(ChosenOf({kTorchFile, "<string>"}), std::pair(1, 0));
  EXPECT_EQ(ChosenOf({kTorchFile, kThreadingFile}, false), std::pair(0, -1));
}

TEST(SiteChoice, ANativeThreadHasASiteOnlyInTheUsersCode) {
  EXPECT_EQ(ChosenOf({kVllmFile, kTorchFile}, false), std::pair(-1, -1));
  EXPECT_EQ(ChosenOf({"hook.py", kTorchFile}, false), std::pair(0, -1));
}

std::map<std::string, double> MillisecondsIn(const SiteTotals& sites) {
  std::map<std::string, double> all;
  for (const auto& [line, total] : sites.totals()) {
    if (total.amount > 0) all[line] = std::round(total.amount / kMillisecond);
  }
  return all;
}

using ByLine = std::map<std::string, double>;

class IdleSitesTest : public testing::Test {
 protected:
  void Stay(const char* line, int milliseconds, bool busy = false) {
    for (int each = 0; each < milliseconds; ++each) {
      SiteNotes::Reading reading{now_ + kMillisecond / 2, kMillisecond, {line, ""}, false};
      reading.busy_gpus = busy ? 1 : 0;
      sites_.Read(reading);
      now_ += kMillisecond;
    }
  }
  ByLine Divide(int idle_milliseconds, bool last = false) {
    sites_.Divide({{0, idle_milliseconds * kMillisecond}}, now_, last);
    return MillisecondsIn(sites_.totals());
  }

  IdleSites sites_;
  Nanos now_ = kSecond;
};

TEST_F(IdleSitesTest, WorkThatTheQueueHidesGetsNone) {
  Stay("hidden", 40, true);
  Stay("partly", 10, true);
  Stay("partly", 10);
  Stay("exposed", 30);
  EXPECT_EQ(Divide(40), (ByLine{{"partly", 10}, {"exposed", 30}}));
}

TEST_F(IdleSitesTest, ALineIsNotBlamedForFarMoreThanWasSeenThere) {
  Stay("brief", 1);
  EXPECT_EQ(Divide(500), (ByLine{{"brief", 2}}));
  now_ += 6 * kSecond;
  EXPECT_EQ(Divide(500), (ByLine{{"brief", 2}, {"other", 498}}));
}

TEST_F(IdleSitesTest, IdleTimeWaitsForTheNextReadings) {
  EXPECT_EQ(Divide(10), ByLine{});
  Stay("line", 10);
  EXPECT_EQ(Divide(20), (ByLine{{"line", 20}}));
}

class WorkSitesTest : public testing::Test {
 protected:
  static constexpr int kLost = 0;

  void Time(const char* line, int milliseconds, bool alone = false, bool for_another = false) {
    ++sample_;
    if (milliseconds != kLost) sites_.Measured({sample_, milliseconds * kMillisecond, group_});
    sites_.Launched({{0, {line, ""}, !for_another}, sample_, 0, alone});
  }
  ByLine Divide(std::uint64_t milliseconds, bool last = false) {
    sites_.Divide({milliseconds * kMillisecond}, now_, last);
    return MillisecondsIn(sites_.totals());
  }

  WorkSites sites_;
  std::uint32_t sample_ = 0;
  std::uint64_t group_ = SiteNotes::kNoGroup;
  Nanos now_ = 0;
};

// One kernel does the products of the blocks and, for a quarter of its time, that of the head.
class GroupSitesTest : public WorkSitesTest {
 protected:
  static constexpr std::uint64_t kBlocks = 1, kHead = 2;

  void TimeIn(std::uint64_t group, const char* line, bool alone = false) {
    group_ = group;
    Time(line, group == kHead ? 8 : 1, alone);
  }

  // Returns what each line gains in a second whose window meets only the blocks.
  ByLine PassSecond() {
    const ByLine before = MillisecondsIn(sites_.totals());
    for (int launch = 0; launch < 16; ++launch) TimeIn(kBlocks, "blocks");
    sites_.Ran({0, kBlocks, 3});
    sites_.Ran({0, kHead, 1});
    now_ += kSecond;
    ByLine gained = Divide(1000);
    for (const auto& [line, milliseconds] : before) gained[line] -= milliseconds;
    std::erase_if(gained, [](const auto& each) { return each.second == 0; });
    return gained;
  }
};

TEST_F(GroupSitesTest, ARareGroupsLineKeepsItsTimeWhileWindowsMissIt) {
  EXPECT_EQ(PassSecond(), (ByLine{{"blocks", 1000}}));
  TimeIn(kHead, "head", true);
  for (int second = 0; second < 30; ++second)
    EXPECT_EQ(PassSecond(), (ByLine{{"blocks", 750}, {"head", 250}}));
}

TEST_F(GroupSitesTest, AWarmUpGivesAGroupNoLine) {
  TimeIn(kHead, "warm-up", true);
  EXPECT_EQ(PassSecond(), (ByLine{{"blocks", 1000}}));
}

TEST_F(GroupSitesTest, AGroupMovesOnWithItsNextSample) {
  PassSecond();
  TimeIn(kHead, "validation", true);
  for (int second = 0; second < 30; ++second) PassSecond();
  TimeIn(kHead, "training", true);
  EXPECT_EQ(PassSecond(), (ByLine{{"blocks", 750}, {"training", 250}}));
}

TEST_F(GroupSitesTest, AGroupThatIsNeverSampledAgainLosesItsLine) {
  PassSecond();
  TimeIn(kHead, "head", true);
  for (int second = 0; second < 101; ++second) PassSecond();
  EXPECT_EQ(PassSecond(), (ByLine{{"blocks", 1000}}));
}

TEST_F(WorkSitesTest, OneShapeIsDividedByDurationAndNotByCount) {
  Time("short", 1);
  Time("long", 9);
  EXPECT_EQ(Divide(1000), (ByLine{{"short", 100}, {"long", 900}}));
  EXPECT_EQ(Divide(1000), (ByLine{{"short", 200}, {"long", 1800}}));
}

TEST_F(WorkSitesTest, ALineThatLosesItsDurationsKeepsItsShare) {
  Time("on an idle stream", 2);
  for (const int milliseconds : {kLost, kLost, 2}) Time("queued", milliseconds);
  Time("never seen", kLost);
  EXPECT_EQ(Divide(1000),
            (ByLine{{"on an idle stream", 200}, {"queued", 600}, {"never seen", 200}}));
}

TEST_F(WorkSitesTest, ALineWithOnlyUncertainSamplesStaysWithinTheirBounds) {
  const auto bounded = [&](const char* line, int least, int most) {
    Time(line, kLost);
    sites_.Bounded({0, sample_, least * kMillisecond, most * kMillisecond});
  };
  Time("kept", 15);
  bounded("kept", 1, 2);
  bounded("short", 3, 5);
  bounded("long", 50, 60);
  bounded("unseen", 0, 99);
  EXPECT_EQ(Divide(1000), (ByLine{{"kept", 300}, {"short", 50}, {"long", 500}, {"unseen", 150}}));
}

TEST_F(WorkSitesTest, AWarmUpsLineGivesWay) {
  for (int launch = 0; launch < 16; ++launch) Time("warm-up", 1, true);
  Divide(16);
  Time("loop", 1);
  EXPECT_EQ(Divide(1000), (ByLine{{"warm-up", 16}, {"loop", 1000}}));
}

TEST_F(WorkSitesTest, WindowsThatCatchOnlyTheLastLayersDoNotDecideAlone) {
  for (int launch = 0; launch < 16; ++launch) Time(launch == 12 ? "neck" : "blocks", 1, true);
  Divide(16);
  ByLine total;
  for (int second = 1; second <= 4; ++second) {
    Time("blocks", 1);
    Time("neck", 1);
    total = Divide(1000);
  }
  EXPECT_LT(total["neck"], 700);  // The truth is 309, and these windows alone give 2,000.
}

TEST_F(WorkSitesTest, ABackwardPassThatWasNotReadCountsWhereTheLastOneDid) {
  Time("forward", 1);
  Time("backward", 1, false, true);
  Time("", 2, false, true);
  EXPECT_EQ(Divide(400), (ByLine{{"forward", 100}, {"backward", 300}}));
}

TEST_F(WorkSitesTest, TimeWithNoSiteEndsInOther) {
  EXPECT_EQ(Divide(7), ByLine{});
  EXPECT_EQ(Divide(0, true), (ByLine{{"other", 7}}));
}

// Waits and timed launches then get 0.1% each.
constexpr double kBudgetForReadings = 0.015;

// Each reading takes 5 µs, and the window of each second has that many timed launches.
double ShareOfTimeInReadings(std::uint32_t timed_launches, double active_share = 1) {
  python::OwnReadings readings(kBudgetForReadings);
  std::uint32_t draw = 0;
  Nanos spent = 0;
  for (int second = 0; second < 200; ++second) {
    for (std::uint32_t launch = 0; launch < timed_launches; ++launch) {
      if (!readings.WantsTimedLaunch(draw += 0x9E3779B9)) continue;
      readings.Count();
      spent += 5 * kMicrosecond;
    }
    for (int period = 0; period < 50; ++period)
      readings.Adjust(20 * kMillisecond, active_share, 0, spent);
  }
  return static_cast<double>(spent) / (200 * kSecond);
}

TEST(OwnReadings, ThinOutOnlyTheTimedLaunchesThatExceedTheirShareOfTheBudget) {
  EXPECT_DOUBLE_EQ(ShareOfTimeInReadings(100), 0.0005);
  EXPECT_NEAR(ShareOfTimeInReadings(1000), 0.001, 0.0003);
}

TEST(OwnReadings, KeepToTheirShareOfTheTimeInWhichTheJobWorks) {
  EXPECT_NEAR(ShareOfTimeInReadings(1000, 0.25), 0.001 / 4, 0.0001);
  const auto stride_at = [](double active_share) {
    python::OwnReadings readings(kBudgetForReadings);
    for (std::uint64_t second = 1; second < 20; ++second)
      readings.Adjust(kSecond, active_share, second * 1990, 0);
    return readings.wait_stride();
  };
  EXPECT_EQ(stride_at(1), 6U);  // Until it has been measured, a reading takes 3 µs.
  EXPECT_EQ(stride_at(0.25), 24U);
}

TEST(OwnReadings, ReadEveryWaitAgainOnlyAfterALongRest) {
  python::OwnReadings readings(kBudgetForReadings);
  for (std::uint64_t second = 1; second <= 2; ++second)
    readings.Adjust(kSecond, 1, second * 1100, 0);
  ASSERT_EQ(readings.wait_stride(), 4U);
  readings.Adjust(2 * kSecond, 1, 2200, 0);
  EXPECT_EQ(readings.wait_stride(), 4U);
  readings.Adjust(2 * kSecond, 1, 2200, 0);
  EXPECT_EQ(readings.wait_stride(), 1U);
}

TEST(SiteRows, AreBoundedAndALateHeavyLineGetsItsPlaces) {
  const auto shapes = std::make_unique<Shapes>();
  SiteNotes notes;
  SiteLedger ledger(*shapes, notes);
  SiteRows rows(40);
  wire::SnapshotT snapshot;
  for (int round = 0; round < 40; ++round) {
    for (int each = 0; each < 30; ++each)
      notes.Add(SiteNotes::Wait{{0, {std::to_string(round * 30 + each), ""}, true}, 1});
    if (round >= 5) notes.Add(SiteNotes::Wait{{0, {"heavy", ""}, true}, 100});
    ledger.Follow(notes.Take(), 0, false);
    rows.Fill(ledger, snapshot);
  }
  EXPECT_EQ(snapshot.wait_sites.size(), kMaxSiteRows + 1);
  std::uint64_t waits = 0;
  for (const auto& row : snapshot.wait_sites) {
    waits += row->calls;
    EXPECT_EQ(row->fleet_admission != nullptr, row->name == "heavy") << row->name;
    EXPECT_TRUE(row->admission || row->name != "heavy");
  }
  EXPECT_EQ(waits, 40U * 30 + 35U * 100);
}

}  // namespace
}  // namespace cupti_exporter
