#include <fcntl.h>

#include "snapshot/reader.h"
#include "tests/fixtures/first_release/values.h"
#include "tests/unit/snapshot/samples.h"

namespace cupti_exporter {
namespace {

TEST(FirstRelease, EveryFieldIsRead) {
  for (const bool exited : {false, true}) {
    const wire::SnapshotT expected = first_release::Values(exited);
    const ReadResult result =
        ReadSnapshot(AT_FDCWD, FIXTURES "/first_release/" + expected.process_id + ".snapshot");
    ASSERT_NE(result.snapshot, nullptr) << expected.process_id;
    EXPECT_EQ(Bytes(*result.snapshot), Bytes(expected)) << expected.process_id;
  }
}

}  // namespace
}  // namespace cupti_exporter
