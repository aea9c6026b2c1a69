#include "device/election.h"

#include <fstream>

#include "snapshot/layout.h"
#include "snapshot/writer.h"
#include "tests/unit/snapshot/samples.h"

namespace cupti_exporter {
namespace {

constexpr Nanos kLease = 3 * kSecond;

// A process: it lives while it has its writer.
struct Candidate {
  Candidate(const std::string& directory, const char* id, bool for_node = false,
            const char* device = "GPU-0")
      : election(directory, device, id, for_node),
        writer(std::make_unique<SnapshotWriter>(directory, id)) {
    writer->Publish(Bytes(Sample(id)));
  }

  bool StandAt(Nanos seconds) { return election.Stand(seconds * kSecond, kLease); }

  Election election;
  std::unique_ptr<SnapshotWriter> writer;
};

class Electing : public WithFolder {
 protected:
  std::filesystem::path LeaseIn(const std::filesystem::path& folder) const {
    return folder / ("GPU-0" + std::string(kLeaseSuffix));
  }

  void SetUp() override {
    WithFolder::SetUp();
    first_ = std::make_unique<Candidate>(directory_, "0000000b");
    second_ = std::make_unique<Candidate>(directory_, "0000000a");  // It would win a tie.
  }

  std::unique_ptr<Candidate> first_, second_;
};

TEST_F(Electing, TheFirstStaysWhileItRenews) {
  for (Nanos now = 100; now < 120; now += 2) {
    EXPECT_TRUE(first_->StandAt(now));
    EXPECT_FALSE(second_->StandAt(now + 1));
  }
}

TEST_F(Electing, EachDeviceHasItsOwnSampler) {
  EXPECT_TRUE(first_->StandAt(100));
  EXPECT_TRUE(Candidate(directory_, "0000000c", false, "GPU-0.1").StandAt(100));
  EXPECT_FALSE(second_->StandAt(100));
}

TEST_F(Electing, ALeaseEndsWithItsProcess) {
  first_->StandAt(100);
  first_->writer.reset();
  EXPECT_TRUE(second_->StandAt(100));
}

TEST_F(Electing, OneThatResignsIsSucceededAtOnce) {
  first_->StandAt(100);
  first_->election.Resign();
  EXPECT_TRUE(second_->StandAt(100));
  EXPECT_FALSE(first_->StandAt(101));
}

TEST_F(Electing, OneThatWasStoppedLosesItsLeaseAndItsSeniority) {
  first_->StandAt(100);
  EXPECT_FALSE(second_->StandAt(102));
  EXPECT_TRUE(second_->StandAt(104));
  EXPECT_FALSE(first_->StandAt(105));
  EXPECT_TRUE(second_->StandAt(106));
}

TEST_F(Electing, ANodesSamplerDisplacesAJobsWhichLeavesItsLeaseAlone) {
  Candidate node(directory_, "0000000c", true);
  first_->StandAt(100);
  EXPECT_TRUE(node.StandAt(101));
  EXPECT_FALSE(first_->StandAt(101));
  EXPECT_FALSE(second_->StandAt(101));
  EXPECT_FALSE(Candidate(directory_, "00000001", true).StandAt(101));
}

TEST_F(Electing, ALeaseInAnotherUsersFolderCounts) {
  const auto other = own_folder_.parent_path() / "4242424";
  create_directory(other);
  create_symlink("0000000f 0 1 " + std::to_string(102 * kSecond), LeaseIn(other));
  EXPECT_FALSE(first_->StandAt(100));
  EXPECT_TRUE(first_->StandAt(103));
}

TEST_F(Electing, ALeaseFromBeforeTheClockWasSetBackIsIgnored) {
  first_->StandAt(5000);
  EXPECT_TRUE(second_->StandAt(100));
}

TEST_F(Electing, WhatIsNoLeaseIsReplaced) {
  create_symlink("nonsense", LeaseIn(own_folder_));
  EXPECT_TRUE(first_->StandAt(100));
  first_->election.Resign();
  std::ofstream(LeaseIn(own_folder_)) << "a plain file";
  EXPECT_TRUE(second_->StandAt(100));
  EXPECT_FALSE(first_->StandAt(100));
}

TEST_F(Electing, ALeaseThatCannotBeWrittenIsAnError) {
  create_directory(LeaseIn(own_folder_));
  EXPECT_THROW(first_->StandAt(100), std::system_error);
}

}  // namespace
}  // namespace cupti_exporter
