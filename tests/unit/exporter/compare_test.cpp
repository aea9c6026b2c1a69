#include "exporter/compare/comparison.h"
#include "exporter/compare/moved_lines.h"
#include "tests/unit/exporter/judged.h"

namespace cupti_exporter::compare {
namespace {

using analysis::Judged;
using analysis::MadeUpJob;
using analysis::Second;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using wire::IdleCause;

// A second for each of these numbers of steps.
MadeUpJob Stepping(const std::vector<int>& steps) {
  MadeUpJob job;
  for (const int count : steps) job.For(1, Second().Steps(count));
  return job;
}

Comparison Compared(const MadeUpJob& a, const MadeUpJob& b) {
  return Compare("a", Judged(a).judgement, "b", Judged(b).judgement);
}

TEST(Comparing, ASlowWarmUpAndADifferentLengthAreNoChange) {
  const Comparison comparison =
      Compared(Stepping(std::vector(40, 100)), Stepping({2, 5, 60, 100, 100, 100, 100}));
  EXPECT_EQ(comparison.change(), 0);
  EXPECT_EQ(comparison.b.steps, 400);
  EXPECT_THAT(comparison.notes, IsEmpty());
}

TEST(Comparing, TheSameDifferenceIsAChangeOnlyInSteadyRuns) {
  const MadeUpJob slower = Stepping(std::vector(9, 96));
  EXPECT_TRUE(Compared(Stepping(std::vector(9, 100)), slower).changed());
  EXPECT_FALSE(Compared(Stepping({100, 90, 110, 88, 112, 95, 105, 90, 110}), slower).changed());
}

TEST(Comparing, OneStallNeitherMakesAChangeNorHidesOne) {
  const MadeUpJob stalled = Stepping({100, 100, 100, 0, 0, 10, 100, 100, 100});
  const Comparison equal = Compared(Stepping(std::vector(9, 100)), stalled);
  EXPECT_FALSE(equal.changed());
  EXPECT_THAT(equal.notes, Contains(HasSubstr("B stalled once")));
  EXPECT_TRUE(Compared(stalled, Stepping(std::vector(9, 95))).changed());
}

TEST(Comparing, StallsThatRecurAreAChangeOnlyIfTheOtherRunHasNone) {
  const auto saving = [](int times) {
    MadeUpJob job;
    for (int each = 0; each < times; ++each)
      job.For(6).For(1, Second().Steps(10).Stall(IdleCause::checkpoint, 0.9));
    return std::move(job.For(3));
  };
  const Comparison added = Compared(Stepping(std::vector(20, 100)), saving(2));
  EXPECT_TRUE(added.changed());
  EXPECT_EQ(added.causes.at(0).name, "checkpoint");
  EXPECT_FALSE(Compared(saving(1), saving(3)).changed());
}

TEST(Comparing, ARunThatSlowsDownHalfwayIsSlower) {
  MadeUpJob slowing;
  slowing.For(10).For(10, Second().Steps(30));
  EXPECT_TRUE(Compared(Stepping(std::vector(20, 100)), slowing).changed());
}

TEST(Comparing, AKernelThatRanOnlyInTheWarmUpAccountsForNothing) {
  MadeUpJob a = Stepping(std::vector(10, 100));
  MadeUpJob b = Stepping(std::vector(10, 50));
  for (MadeUpJob* job : {&a, &b}) {
    wire::KernelT& gemm = *job->snapshot.gpus[0]->kernels[0];
    gemm.launches = job->snapshot.steps->count;
    *gemm.timing = {10 * analysis::kWindowNs, 0, 0};
  }
  AddKernel(b.snapshot, "tuning", 20).timing =
      std::make_unique<wire::Timing>(60 * analysis::kWindowNs, 0, 0);
  const Difference first = Compared(a, b).kernels.at(0);
  EXPECT_EQ(first.name, "gemm");
  EXPECT_NEAR(first.change(), 10e6, 1);
}

TEST(Comparing, ALayerThatGrewIsNamedThoughTheBackwardPassGrewMore) {
  // In milliseconds of each step.
  const auto training = [](int blocks, int neck, int backward) {
    MadeUpJob job = Stepping(std::vector(10, 1000 / (blocks + neck + backward)));
    const std::uint64_t steps = job.snapshot.steps->count;
    job.snapshot.gpus[0]->kernels.clear();
    for (const auto& [kernel, site, cost] : {std::tuple{"gemm", "a.py:5 forward", blocks},
                                             {"wide_gemm", "a.py:6 forward", neck},
                                             {"GeluBackward", "a.py:20 main", backward}}) {
      wire::KernelT& row = AddKernel(job.snapshot, kernel, steps);
      wire::SiteT& line = Append(job.snapshot.work_sites);
      row.site = line.name = site;
      row.timing = std::make_unique<wire::Timing>(steps * cost * 1'000'000, 0, 0);
      line.timing = std::make_unique<wire::Timing>(*row.timing);
    }
    return job;
  };
  const Comparison larger = Compared(training(5, 1, 14), training(5, 3, 17));
  EXPECT_EQ(larger.sites.at(0).name, "a.py:20 main");
  EXPECT_EQ(larger.causes.at(0).site, "a.py:6 forward");
  EXPECT_EQ(Compared(training(5, 1, 14), training(5, 1, 19)).causes.at(0).site, "");
  EXPECT_EQ(Compared(training(5, 1, 14), training(10, 2, 28)).causes.at(0).site, "");
}

TEST(Comparing, WorkThatMovesBetweenLinesIsNoChangeOfTheirsThoughTheKernelsDrift) {
  // Two lines share a kernel, for these milliseconds of each step. The rest is input.
  const auto training = [](int step, int first, int second) {
    MadeUpJob job;
    job.For(10,
            Second().Steps(1000 / step).Idle(IdleCause::input, 1 - 1.0 * (first + second) / step));
    const std::uint64_t steps = job.snapshot.steps->count;
    wire::KernelT& gemm = *job.snapshot.gpus[0]->kernels[0];
    gemm.launches = steps;
    *gemm.timing = {steps * (first + second) * 1'000'000, 0, 0};
    for (const auto& [site, cost] : {std::pair("m.py:5 f", first), {"m.py:6 f", second}}) {
      wire::SiteT& line = Append(job.snapshot.work_sites);
      line.name = site;
      line.timing = std::make_unique<wire::Timing>(steps * cost * 1'000'000, 0, 0);
    }
    return job;
  };
  const auto has_work = Contains(testing::Field(&Difference::cause, kLaunchedWork));
  EXPECT_THAT(Compared(training(10, 5, 5), training(20, 6, 6)).sites, has_work);
  EXPECT_THAT(Compared(training(10, 5, 5), training(20, 8, 4)).sites, testing::Not(has_work));
  EXPECT_THAT(Compared(training(10, 5, 5), training(20, 16, 4)).sites, has_work);
}

TEST(Comparing, AKernelThatWasNeverTimedIsNotNew) {
  MadeUpJob a = Stepping(std::vector(10, 100));
  MadeUpJob b = Stepping(std::vector(10, 50));
  AddKernel(a.snapshot, "brief", 1000);
  AddKernel(b.snapshot, "brief", 500).timing = std::make_unique<wire::Timing>(1'000'000, 0, 0);
  EXPECT_THAT(Compared(a, b).kernels, ElementsAre(testing::Field(&Difference::name, "gemm")));
}

TEST(Comparing, AnAddedWaitIsChargedToTheLineThatWaitsInTheLoop) {
  const Second loading = Second().Steps(0).Waits(2000).With([](auto& of) { of.starting = true; });
  const Second waiting = Second().Steps(80).Waits(80).Idle(IdleCause::sync, 0.2, "a.py:9 update");
  MadeUpJob a;
  a.For(1, loading).For(10, Second().Waits(0)).WaitedAt("a.py:1 load", 2000);
  MadeUpJob b;
  b.For(1, loading).For(40, waiting).WaitedAt("a.py:1 load", 2000).WaitedAt("a.py:8 log", 3200);
  for (MadeUpJob* job : {&a, &b}) Append(job->snapshot.idle_sites).name = "a.py:1 load";
  const Comparison comparison = Compared(a, b);
  EXPECT_EQ(comparison.causes.at(0).site, "a.py:8 log");
  ASSERT_THAT(comparison.sites, ElementsAre(testing::Field(&Difference::name, "a.py:8 log")));
  EXPECT_NEAR(comparison.sites[0].change(), 0.2e9 / 80, 1);
}

TEST(Comparing, TheCauseOnASlowRankComesBeforeTheOthersWaitForIt) {
  std::vector<ObservedProcess> even;
  std::vector<ObservedProcess> uneven;
  for (const std::string rank : {"0", "1", "2", "3"}) {
    MadeUpJob job(rank);
    Append(job.snapshot.idle_sites).name = "a.py:1 build_model";
    even.push_back(job.For(10, Second().Communication(0.1)).Seen());
    Second second;
    second.Steps(90).Communication(rank == "2" ? 0.09 : 0.19);
    if (rank == "2") second.Idle(IdleCause::input, 0.1, "data.py:5 load");
    uneven.push_back(MadeUpJob(rank).For(20, second).Seen());
  }
  const Comparison comparison = Compare("a", Judged(even).judgement, "b", Judged(uneven).judgement);
  EXPECT_EQ(comparison.rank, "2");
  EXPECT_EQ(comparison.causes.at(0).name, "input");
  EXPECT_EQ(comparison.causes.at(0).site, "data.py:5 load");
  EXPECT_NEAR(comparison.causes.at(0).change(), 1e9 / 90 - 1e9 / 100, 1);
}

TEST(Comparing, OneOfTwoRanksSetsThePaceEvenIfTheLinksSlowedToo) {
  const auto of_two = [](const Second& first, const Second& second) {
    return std::vector{MadeUpJob("0").For(10, first).Seen(), MadeUpJob("1").For(10, second).Seen()};
  };
  const Judged a(of_two(Second().Communication(0.2), Second().Communication(0.2)));
  const Judged b(of_two(Second().Steps(50).Communication(0.6),
                        Second().Steps(50).Communication(0.3).Idle(IdleCause::input, 0.3)));
  EXPECT_EQ(Compare("a", a.judgement, "b", b.judgement).causes.at(0).name, "input");
}

TEST(Comparing, AnotherGpuOrDriverIsNoted) {
  MadeUpJob a = Stepping(std::vector(9, 100));
  MadeUpJob b = Stepping(std::vector(10, 100));
  a.snapshot.gpus[0]->name = "H100";
  b.snapshot.gpus[0]->name = "H200";
  AddDevice(a.snapshot).driver_version = "570.1";
  AddDevice(b.snapshot).driver_version = "580.2";
  EXPECT_THAT(Compared(a, b).notes, ElementsAre("The GPU differs: H100 in A, H200 in B.",
                                                "The driver differs: 570.1 in A, 580.2 in B."));
}

LineCosts Costing(double cost, const std::string& library = "") {
  return {{{kLaunchedWork, cost}}, library, {}};
}

TEST(MovedLines, ALineIsNotTakenForTheOneThatNowHasItsNumber) {
  const Lines before = {{"a.py:10 main", Costing(3)},
                        {"a.py:11 main", Costing(6, "_tensor.py:600 backward")},
                        {"a.py:12 main", Costing(1, "adam.py:200 step")}};
  const Lines after = {{"a.py:11 main", Costing(3)},
                       {"a.py:12 main", Costing(6, "_tensor.py:625 backward")},
                       {"a.py:13 main", Costing(4)},
                       {"a.py:14 main", Costing(1, "adam.py:200 step")}};
  EXPECT_THAT(EarlierNames(before, after), ElementsAre(Pair("a.py:11 main", "a.py:10 main"),
                                                       Pair("a.py:12 main", "a.py:11 main"),
                                                       Pair("a.py:14 main", "a.py:12 main")));
}

TEST(MovedLines, LinesThatOnlyTradeTheirCostsStay) {
  const auto costing = [](double first, double second, double third) {
    return Lines{{"a.py:10 f", Costing(first)},
                 {"a.py:11 f", Costing(second)},
                 {"a.py:12 f", Costing(third)}};
  };
  for (const auto& [later, earlier] : EarlierNames(costing(1, 9, 1), costing(1, 1, 9)))
    EXPECT_EQ(later, earlier);
}

TEST(MovedLines, ACopyOfTheScriptUnderAnotherNameIsTheSameScript) {
  EXPECT_THAT(EarlierNames({{"train.py:10 main", Costing(3)}}, {{"train2.py:14 main", Costing(9)}}),
              ElementsAre(Pair("train2.py:14 main", "train.py:10 main")));
}

}  // namespace
}  // namespace cupti_exporter::compare
