// The finding pageable_copies, on both sides of its thresholds.
#include "tests/unit/exporter/judged.h"

namespace cupti_exporter::analysis {
namespace {

using testing::HasSubstr;

TEST(Findings, PageableBytesCountByTheTimeThatTheyTake) {
  const auto ids = [](std::uint64_t bytes, std::uint64_t time) {
    MadeUpJob job;
    job.For(10, Second().With([&](auto& window) { window.pageable_bytes = bytes; }));
    wire::CopiesT& copies = Append(job.snapshot.gpus[0]->copies);
    copies.bytes = copies.pageable_bytes = bytes;
    copies.timing = std::make_unique<wire::Timing>(time, 0, 0);
    return IdsOf(job);
  };
  EXPECT_EQ(ids(kGibibyte, kWindowNs / 9), "pageable_copies");
  EXPECT_EQ(ids(kGibibyte, kWindowNs / 11), "");
  EXPECT_EQ(ids(200'000, kWindowNs / 2), "");  // Scalars.
}

// Uploads of both kinds for ten seconds. The arguments are for one second.
struct MixedUploads : MadeUpJob {
  MixedUploads(std::uint64_t pageable, std::uint64_t pinned, double copying, double in_calls,
               std::uint64_t operations = 100) {
    const auto timing = [](double seconds) {
      return std::make_unique<wire::Timing>(std::llround(10 * seconds * kWindowNs), 2000, 0);
    };
    For(10, Second().With([&](auto& window) { window.pageable_bytes = pageable; }));
    wire::CopiesT& copies = Append(snapshot.gpus[0]->copies);
    copies.operations = 10 * operations;
    copies.pageable_bytes = 10 * pageable;
    copies.bytes = 10 * (pageable + pinned);
    copies.timing = timing(copying);
    wire::ApiFunctionT& calls = Append(snapshot.functions);
    calls.name = "cuMemcpyHtoDAsync";
    calls.timing = timing(in_calls);
  }
};

TEST(Findings, FastPinnedCopiesDoNotHidePageableOnes) {
  // At 8 and 50 GiB/s. The rate of all bytes would give the pageable ones 6% of the time.
  const Judged judged(MixedUploads(2 * kGibibyte, 25 * kGibibyte, 0.75, 0.25));
  ASSERT_EQ(judged.Ids(), "pageable_copies");
  EXPECT_DOUBLE_EQ(judged.first().share, 0.125);
  EXPECT_THAT(judged.first().evidence, HasSubstr("no more than 16.00 GiB/s, that took at least"));
}

TEST(Findings, PageableCopiesAreNotChargedWithTheTimeOfOtherWork) {
  // Their calls wait for earlier kernels.
  EXPECT_EQ(IdsOf(MixedUploads(kGibibyte / 8, 25 * kGibibyte, 0.52, 0.9)), "");
  // The GPU reads them itself, as fast as pinned ones.
  EXPECT_EQ(IdsOf(MixedUploads(4 * kGibibyte, 100 * kGibibyte, 0.3, 0.001)), "");
  // The pinned ones are tiny, and take 2 µs each.
  EXPECT_EQ(IdsOf(MixedUploads(kGibibyte / 8, 400'000, 0.216, 0.3, 100'000)), "");
}

Second Copying(std::uint64_t bytes, std::uint64_t steps, const std::string& site = "a.py:1 f") {
  Second second;
  second.Steps(steps).With([&](wire::WindowT& window) {
    window.pageable_bytes = bytes;
    window.copy_site = site;
  });
  return second;
}

// Its pageable copies move 1 GiB a second.
Judged JudgedWithCopies(MadeUpJob& job) {
  wire::CopiesT& copies = Append(job.snapshot.gpus[0]->copies);
  copies.bytes = copies.pageable_bytes = kGibibyte;
  copies.timing = std::make_unique<wire::Timing>(kWindowNs, 0, 0);
  return Judged(job);
}

TEST(Findings, OneLongTransferIsNoFinding) {
  const auto download = [](MadeUpJob& job) -> MadeUpJob& {
    return job.For(1, Copying(kGibibyte / 2, 50)).For(8, Copying(kGibibyte, 0));
  };
  EXPECT_EQ(JudgedWithCopies(download(MadeUpJob().For(10)).Exits(0)).Ids(), "");
  EXPECT_EQ(
      JudgedWithCopies(download(MadeUpJob().For(10)).For(1, Copying(kGibibyte / 2, 50)).For(10))
          .Ids(),
      "");
  // Its uploads alone take 6% of the time.
  EXPECT_EQ(JudgedWithCopies(download(MadeUpJob().For(10, Copying(kGibibyte / 16, 100)))).Ids(),
            "");
}

TEST(Findings, ATransferInEachLongStepIsAFinding) {
  MadeUpJob job;
  for (int step = 0; step < 4; ++step)
    job.For(1, Copying(0, 1)).For(2, Copying(kGibibyte, 0)).For(2, Copying(0, 0));
  const Judged judged = JudgedWithCopies(job);
  ASSERT_EQ(judged.Ids(), "pageable_copies");
  EXPECT_DOUBLE_EQ(judged.first().share, 0.4);
}

TEST(Findings, CopiesRecurInAMergedWindowThatMovedMoreThanTheGpuHeld) {
  // The first 20 s of 60 have become one window, with 10 GiB of copies.
  const auto ids = [](std::int64_t held) {
    MadeUpJob job;
    const Second second = Copying(kGibibyte / 2, 100);
    job.For(1, second);
    for (int more = 1; more < 20; ++more) Extend(*job.snapshot.windows[0], second.window());
    job.snapshot.windows[0]->memory_bytes = held;
    job.snapshot.windows[0]->last_step = job.snapshot.steps->count = 2000;
    return JudgedWithCopies(job.For(40)).Ids();
  };
  EXPECT_EQ(ids(3 * kGibibyte), "pageable_copies");
  EXPECT_EQ(ids(4 * kGibibyte), "");
  EXPECT_EQ(ids(-1), "");
}

TEST(Findings, ADownloadOfMemoryThatIsThenFreedIsOneTransfer) {
  MadeUpJob job;
  job.For(10).For(2, Copying(kGibibyte, 0));
  for (const auto& window : job.snapshot.windows)
    window->memory_bytes = window->pageable_bytes > 0 ? 1 << 20 : 2 * kGibibyte;
  EXPECT_EQ(JudgedWithCopies(job).Ids(), "");
}

TEST(Findings, TheLineOfPageableCopiesIsTheOneThatRepeats) {
  MadeUpJob job;
  job.For(10, Copying(kGibibyte / 4, 100, "a.py:2 loop")).For(4, Copying(kGibibyte, 0));
  EXPECT_EQ(JudgedWithCopies(job).first().site, "a.py:2 loop");
}

}  // namespace
}  // namespace cupti_exporter::analysis
