#include "exporter/kept/kept_runs.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "exporter/kept/part_reader.h"
#include "exporter/kept/part_writer.h"
#include "exporter/kept/pruning.h"
#include "tests/unit/exporter/judged.h"

namespace cupti_exporter::kept {
namespace {

using testing::ElementsAre;

class KeptRuns : public WithFolder {
 protected:
  // Times are in seconds, on the file server's clock.
  struct Node {
    std::string rank;
    std::int64_t began;
    std::int64_t clock_ahead = 0;
    std::string communicator{};
    std::string world_size = "2";
    int life = 60;
  };

  // One rank. All have one run id, pid and process id.
  Path Keep(const Node& node) {
    constexpr std::int64_t kEpoch = 1'700'000'000;
    analysis::MadeUpJob job(node.rank);
    wire::SnapshotT& snapshot = job.snapshot;
    std::tie(snapshot.process_id, snapshot.run_id, snapshot.world_size, snapshot.node) =
        std::tuple("0000000a", "77", node.world_size, "node" + node.rank);
    snapshot.started_unix_ns = snapshot.written_unix_ns =
        (kEpoch + node.began + node.clock_ahead) * kSecond;
    if (!node.communicator.empty()) {
      snapshot.nccl = std::make_unique<wire::NcclT>();
      wire::MembershipT& member = Append(snapshot.nccl->members);
      std::tie(member.communicator, member.size, member.rank, member.stage) =
          std::tuple(node.communicator, 2, std::stoi(node.rank), wire::Stage::open);
    }
    const std::string name = fmt::format("{:08x}", ++parts_);
    PartWriter({directory_, true}, name).Mirror({{"0000000a", job.For(node.life).Exits(0).Seen()}});
    const std::vector<Path> all = PartsIn(directory_);
    Path part = *std::ranges::find(all, name, NameOfPart);
    const timespec saved{kEpoch + node.began + node.life, 0};
    for (const PartFile& file : FilesOf(part))
      utimensat(AT_FDCWD, file.path.c_str(), std::array{saved, saved}.data(), 0);
    return part;
  }

  // Each run as the numbers of its parts, in the order in which they were kept.
  std::vector<std::string> Runs() const {
    std::vector<std::string> runs;
    for (const KeptRun& run : RunsIn(directory_)) {
      runs.emplace_back();
      for (const Path& part : run.parts) runs.back() += NameOfPart(part).back();
    }
    return runs;
  }

  int parts_ = 0;
};

TEST_F(KeptRuns, NodesWithDifferentClocksJoinTheirOwnAttempt) {
  for (const std::int64_t began : {0, 100}) {
    Keep({"0", began});
    Keep({"1", began + 1, 99});
  }
  EXPECT_THAT(Runs(), ElementsAre("34", "12"));
  const Contents contents = ReadParts(RunsIn(directory_).front().parts);
  const analysis::Judgement judgement(contents.observation);
  ASSERT_EQ(judgement.runs.size(), 1U);
  EXPECT_EQ(judgement.runs[0].ranks_seen, 2U);
  EXPECT_NE(judgement.ranks[0].process_id, judgement.ranks[1].process_id);
}

TEST_F(KeptRuns, ALateRankStaysOutOfAnAttemptThatBeganAfterItsEnd) {
  for (const std::int64_t began : {0, 72}) {
    Keep({"0", began, 0, "", "2", 70});
    Keep({"1", began + 50, 0, "", "2", 20});
  }
  EXPECT_THAT(Runs(), ElementsAre("34", "12"));
}

TEST_F(KeptRuns, TwoAtOnceAreToldApartByTheirCommunicators) {
  Keep({"0", 0, 0, "first"});
  Keep({"1", 1, 0, "second"});
  Keep({"0", 8, 0, "second"});
  Keep({"1", 9, 0, "first"});
  EXPECT_THAT(Runs(), ElementsAre("32", "14"));
}

TEST_F(KeptRuns, HalvesOfDifferentDaysOrSizesAndRunsWithNoRanksStayApart) {
  Keep({"0", 0});
  Keep({"1", 86'400});
  Keep({"2", 86'401, 0, "", "4"});
  Keep({"", 86'402, 0, "", ""});
  Keep({"", 86'403, 0, "", ""});
  EXPECT_THAT(Runs(), ElementsAre("5", "4", "3", "2", "1"));
}

TEST_F(KeptRuns, PruningTakesWholeRunsByCountOrSizeButNeverTheLatest) {
  Path last;
  for (const std::int64_t began : {0, 100, 200}) {
    Keep({"0", began});
    last = Keep({"1", began});
  }
  Prune(directory_, {.directory = "", .max_count = 2, .max_megabytes = 1});
  EXPECT_THAT(Runs(), ElementsAre("56", "34"));
  Save(last / "0000000b.outsider.partial", std::string(1'000'001, 'x'));
  Prune(directory_, {.directory = "", .max_count = 2, .max_megabytes = 1});
  EXPECT_THAT(Runs(), ElementsAre("56"));
}

TEST_F(KeptRuns, PruningSparesARunThatLivesAndFollowsNoLink) {
  PartWriter living({directory_, true}, "0000000f");
  living.Mirror({{"0000000a", analysis::MadeUpJob().Seen()}});
  const Path linked = Keep({"", 0});
  std::filesystem::rename(linked, scratch_ / "elsewhere");
  std::filesystem::create_directory_symlink(scratch_ / "elsewhere", linked);
  Keep({"", 100});
  Keep({"", 200});
  Prune(directory_, {.directory = "", .max_count = 1, .max_megabytes = 1});
  EXPECT_THAT(Runs(), ElementsAre("3", "f"));
  EXPECT_EQ(FilesOf(scratch_ / "elsewhere").size(), 2U);
}

TEST_F(KeptRuns, ARunOnAnotherNodeLivesUntilItsSavesAreOverdue) {
  PartWriter({directory_, true}, "0000000f").Mirror({{"0000000a", analysis::MadeUpJob().Seen()}});
  const Path part = PartsIn(directory_).front();
  const auto lives = [&] { return ReadParts({part}).observation.processes.at(0).up; };
  EXPECT_FALSE(lives());
  Save(part / kKeeperLock, std::string("another boot"));
  EXPECT_TRUE(lives());
  last_write_time(part / kKeeperLock, last_write_time(part / kKeeperLock) - std::chrono::hours(1));
  EXPECT_FALSE(lives());
}

TEST_F(KeptRuns, APartThatWasDeletedComesBackWhole) {
  PartWriter writer({directory_, true}, "0000000f");
  const Processes processes = {{"0000000a", analysis::MadeUpJob().Seen()}};
  writer.Mirror(processes);
  remove_all(directory_);
  writer.Mirror(processes);
  EXPECT_EQ(ReadParts(PartsIn(directory_)).observation.processes.size(), 1U);
}

}  // namespace
}  // namespace cupti_exporter::kept
