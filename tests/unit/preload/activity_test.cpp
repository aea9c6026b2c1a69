#include "preload/python/activity.h"

#include <gtest/gtest.h>

namespace cupti_exporter {
namespace {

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
