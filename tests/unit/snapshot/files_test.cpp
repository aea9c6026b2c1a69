// The writer and the reader.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <random>

#include "snapshot/label.h"
#include "snapshot/layout.h"
#include "snapshot/reader.h"
#include "snapshot/writer.h"
#include "tests/unit/snapshot/samples.h"

namespace cupti_exporter {
namespace {

namespace fs = std::filesystem;

std::string_view Verdict(const ReadResult& result) {
  return result.snapshot ? "accepted" : kRejectionNames[static_cast<int>(result.rejection)];
}

std::string_view Verdict(const wire::SnapshotT& snapshot) {
  return Verdict(ParseSnapshot(Bytes(snapshot)));
}

class SnapshotFiles : public WithFolder {
 protected:
  ReadResult Read(const char* name) { return ReadSnapshot(AT_FDCWD, own_folder_ / name); }
  WriterLock Probe() { return ProbeWriterLock(AT_FDCWD, own_folder_ / "0000000a"); }
};

TEST_F(SnapshotFiles, TheNewestSnapshotIsReadBack) {
  SnapshotWriter writer(directory_, "0000000a");
  writer.Publish(Bytes(Sample("0000000a", 5)));
  writer.Publish(Bytes(Sample("0000000a", 9)));
  const ReadResult result = Read("0000000a.snapshot");
  ASSERT_EQ(Verdict(result), "accepted");
  EXPECT_EQ(result.snapshot->gpus[0]->kernels[0]->launches, 9U);
  EXPECT_FALSE(exists(own_folder_ / "0000000a.partial"));
}

TEST_F(SnapshotFiles, ModesIgnoreTheUmask) {
  const mode_t before = umask(077);
  SnapshotWriter(directory_, "0000000a").Publish(Bytes(Sample()));
  umask(before);
  EXPECT_EQ(status(directory_).permissions(), fs::perms(01777));
  EXPECT_EQ(status(own_folder_).permissions(), fs::perms(0755));
  EXPECT_EQ(status(own_folder_ / "0000000a.snapshot").permissions(), fs::perms(0644));
  EXPECT_EQ(status(own_folder_ / "0000000a.lock").permissions(), fs::perms(0644));
}

TEST_F(SnapshotFiles, TheLockLastsAsLongAsTheWriterThoughItsForksLiveOn) {
  EXPECT_EQ(Probe(), WriterLock::kMissing);
  auto writer = std::make_unique<SnapshotWriter>(directory_, "0000000a");
  writer->Publish(Bytes(Sample()));
  EXPECT_EQ(Probe(), WriterLock::kHeld);

  std::array<int, 2> release{};
  ASSERT_EQ(pipe(release.data()), 0);
  const pid_t worker = fork();
  if (worker == 0) {
    close(release[1]);
    char byte = 0;
    _exit(static_cast<int>(read(release[0], &byte, 1)));
  }
  writer.reset();
  EXPECT_EQ(Probe(), WriterLock::kReleased);
  for (const int end : release) close(end);
  waitpid(worker, nullptr, 0);
}

TEST_F(SnapshotFiles, TheWriterRemakesWhatWasDeleted) {
  SnapshotWriter writer(directory_, "0000000a");
  writer.Publish(Bytes(Sample()));
  remove_all(directory_);
  writer.Publish(Bytes(Sample()));
  EXPECT_EQ(Probe(), WriterLock::kHeld);
  EXPECT_EQ(Verdict(Read("0000000a.snapshot")), "accepted");
}

TEST_F(SnapshotFiles, TheWriterKeepsToASpareFolderIfItsNameWasTaken) {
  create_directories(directory_);
  create_directory_symlink(scratch_, own_folder_);
  SnapshotWriter writer(directory_, "0000000a");
  writer.Publish(Bytes(Sample()));
  EXPECT_FALSE(exists(scratch_ / "0000000a.lock"));
  remove(own_folder_);
  writer.Publish(Bytes(Sample()));
  const std::vector<fs::path> folders(fs::directory_iterator(directory_), {});
  ASSERT_EQ(folders.size(), 1U);
  EXPECT_NE(folders[0], own_folder_);
  EXPECT_TRUE(exists(folders[0] / "0000000a.snapshot"));
}

TEST_F(SnapshotFiles, OnlyPlainFilesOfBoundedSizeAreRead) {
  Save(own_folder_ / "huge", Bytes(Sample()));
  create_symlink(own_folder_ / "huge", own_folder_ / "link");
  EXPECT_EQ(Verdict(Read("link")), "not_a_file");
  resize_file(own_folder_ / "huge", kMaxSnapshotBytes + 1);
  EXPECT_EQ(Verdict(Read("huge")), "too_large");
  ASSERT_EQ(mkfifo((own_folder_ / "fifo").c_str(), 0600), 0);
  EXPECT_EQ(Verdict(Read("fifo")), "not_a_file");
  EXPECT_EQ(Verdict(Read("missing")), "unreadable");
}

TEST(SnapshotReader, TellsALaterFormatFromDamage) {
  std::vector<std::uint8_t> bytes = Bytes(Sample());
  EXPECT_EQ(Verdict(ParseSnapshot({})), "corrupt");
  EXPECT_EQ(Verdict(ParseSnapshot({bytes.data(), bytes.size() / 2})), "corrupt");
  bytes[7] = '2';
  EXPECT_EQ(Verdict(ParseSnapshot(bytes)), "unknown_format");
}

TEST(SnapshotReader, RandomDamageIsRejectedOrYieldsLabels) {
  const std::vector<std::uint8_t> good = Bytes(Sample());
  std::mt19937 random(2);
  int accepted = 0;
  for (int round = 0; round < 20000; ++round) {
    std::vector<std::uint8_t> bytes = good;
    for (int hit = 0; hit <= round % 3; ++hit) bytes[random() % bytes.size()] = random();
    const ReadResult result = ParseSnapshot(bytes);
    if (!result.snapshot) continue;
    ++accepted;
    ASSERT_EQ(ToLabel(result.snapshot->workload), result.snapshot->workload);
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, 20000);
}

TEST(SnapshotReader, RefusesASmallFileThatUnpacksToAHugeOne) {
  flatbuffers::FlatBufferBuilder builder;
  const auto id = builder.CreateString("0000000a");
  const auto row =
      wire::CreateApiFunction(builder, builder.CreateString(std::string(1 << 20, 'x')));
  const auto rows = builder.CreateVector(std::vector(kMaxFunctionRows, row));
  wire::SnapshotBuilder snapshot(builder);
  snapshot.add_process_id(id);
  snapshot.add_functions(rows);
  wire::FinishSnapshotBuffer(builder, snapshot.Finish());
  EXPECT_EQ(Verdict(ParseSnapshot({builder.GetBufferPointer(), builder.GetSize()})), "over_limit");
}

TEST(SnapshotReader, TakesAFullKernelTableButNoMore) {
  wire::SnapshotT snapshot = Sample();
  for (std::size_t i = 1; i < kMaxKernelRows; ++i) AddKernel(snapshot, std::to_string(i), 1);
  AddKernel(snapshot, "other", 1);
  EXPECT_EQ(Verdict(snapshot), "accepted");
  AddKernel(snapshot, "one too many", 1);
  EXPECT_EQ(Verdict(snapshot), "over_limit");
}

TEST(SnapshotReader, RefusesWhatWouldMakeDuplicateSeries) {
  using Change = void (*)(wire::SnapshotT&);
  const std::array<Change, 6> adds_a_row = {
      [](wire::SnapshotT& s) { Append(s.gpus).uuid = "GPU-2"; },
      [](wire::SnapshotT& s) { Append(s.gpus[0]->contexts).id = "1"; },
      [](wire::SnapshotT& s) { Append(s.gpus[0]->copies); },
      [](wire::SnapshotT& s) { Append(s.gpus[0]->memory); },
      [](wire::SnapshotT& s) { Append(s.errors).function = "cuInit"; },
      [](wire::SnapshotT& s) { Append(s.sources).name = "hooks"; }};
  for (const Change add : adds_a_row) {
    wire::SnapshotT snapshot = Sample();
    add(snapshot);
    EXPECT_EQ(Verdict(snapshot), "accepted");
    add(snapshot);
    EXPECT_EQ(Verdict(snapshot), "corrupt");
  }
}

TEST(SnapshotReader, RefusesAMalformedHistogramOrId) {
  wire::SnapshotT snapshot = Sample();
  snapshot.gpus[0]->time = std::make_unique<wire::GpuTimeT>();
  auto& histogram =
      *(snapshot.gpus[0]->time->kernel_durations = std::make_unique<wire::HistogramT>());
  histogram.counts = {1, 2, 3};
  histogram.upper_bounds_ns = {10, 20};
  EXPECT_EQ(Verdict(snapshot), "accepted");
  histogram.upper_bounds_ns = {10, 10};
  EXPECT_EQ(Verdict(snapshot), "corrupt");
  histogram.upper_bounds_ns = {10};
  EXPECT_EQ(Verdict(snapshot), "corrupt");
  EXPECT_EQ(Verdict(Sample("../../ab")), "corrupt");
}

TEST(SnapshotReader, DropsKindsThatALaterWriterAdded) {
  wire::SnapshotT snapshot = Sample();
  Append(snapshot.gpus[0]->copies).direction = static_cast<wire::CopyDirection>(77);
  Append(snapshot.gpus[0]->copies).direction = wire::CopyDirection::peer;
  const ReadResult result = ParseSnapshot(Bytes(snapshot));
  ASSERT_EQ(Verdict(result), "accepted");
  ASSERT_EQ(result.snapshot->gpus[0]->copies.size(), 1U);
  EXPECT_EQ(result.snapshot->gpus[0]->copies[0]->direction, wire::CopyDirection::peer);
}

}  // namespace
}  // namespace cupti_exporter
