// What the hooks remember of the process.
#include <cuda.h>
#include <gtest/gtest.h>

#include <random>

#include "preload/state/api_errors.h"
#include "preload/state/graph_execs.h"
#include "preload/state/known_launches.h"
#include "preload/state/memory_ledger.h"
#include "preload/state/step_tally.h"

namespace cupti_exporter {
namespace {

const void* Handle(std::uintptr_t number) { return reinterpret_cast<const void*>(number * 16); }

TEST(MemoryLedger, FollowsAllocationsFailedFreesAndContexts) {
  MemoryLedger ledger;
  ledger.Add(1, {MemoryKind::kDevice, 2, 7, 100});
  ledger.Add(2, {MemoryKind::kDevice, 2, 0, 30});
  ledger.Add(3, {MemoryKind::kPinned, 2, 7, 5});
  EXPECT_FALSE(ledger.Remove(9));
  ledger.Restore(1, ledger.Remove(1).value_or(Allocation{}));
  EXPECT_EQ(ledger.Read().device[2].bytes, 130U);
  EXPECT_EQ(ledger.Read().device[2].allocations, 2U);
  EXPECT_EQ(ledger.Read().pinned.bytes, 5U);
  ledger.RemoveOwnedBy(7);
  ledger.Add(2, {MemoryKind::kDevice, 2, 0, 40});  // The address is reused.
  EXPECT_EQ(ledger.Read().device[2].bytes, 40U);
  EXPECT_EQ(ledger.Read().device[2].peak_bytes, 130U);
  EXPECT_EQ(ledger.Read().pinned.bytes, 0U);
}

TEST(MemoryLedger, KeepsPhysicalMemoryWhileItHasAHandleOrAMapping) {
  MemoryLedger ledger;
  for (const std::uint64_t handle : {1, 2, 3}) {
    ledger.Create(handle, {MemoryKind::kDevice, 0, 0, 100});
    ledger.Map(handle * 100, handle);
    ledger.Release(handle);
  }
  ledger.Retain(8, 250);
  ledger.Unmap(100, 200);
  EXPECT_EQ(ledger.Read().device[0].bytes, 200U);
  ledger.Release(8);
  EXPECT_EQ(ledger.Read().device[0].bytes, 100U);
}

TEST(Contexts, GivesAReusedHandleANewLifeAndCapsRows) {
  Epoch epoch;
  std::atomic<const void*> only_handle = nullptr;
  Contexts contexts(1, epoch, only_handle);
  const Context first = contexts.Open(Handle(1), 3, ContextKind::kPrimary);
  EXPECT_EQ(contexts.Open(Handle(1), 3, ContextKind::kPrimary).serial, first.serial);
  contexts.Remember(Handle(9), first);
  EXPECT_EQ(contexts.Cached(Handle(9)).serial, first.serial);
  contexts.Close(first);
  EXPECT_FALSE(contexts.Cached(Handle(9)));
  EXPECT_FALSE(contexts.Primary(3));

  const Context second = contexts.Open(Handle(1), 3, ContextKind::kCreated);
  contexts.Close(first);
  EXPECT_NE(second.serial, first.serial);
  EXPECT_EQ(contexts.Find(Handle(1)).serial, second.serial);
  EXPECT_EQ(second.counter, 3);
  const Contexts::Listing listing = contexts.List();
  ASSERT_EQ(listing.rows.size(), 1U);
  EXPECT_FALSE(listing.rows[0].live);
  EXPECT_EQ(listing.live[3], 1U);
  EXPECT_TRUE(listing.overflowed[3]);
}

TEST(Shapes, HasFourSizeClassesToEachDoubling) {
  for (int bit = 2; bit < 63; ++bit) {
    const std::uint64_t size = std::uint64_t{1} << bit;
    EXPECT_EQ(SizeClass(2 * size), SizeClass(size) + 4);
    EXPECT_EQ(SizeClass(2 * size - 1), SizeClass(size) + 3);
  }
}

TEST(Shapes, CapsNames) {
  Shapes shapes;
  for (std::size_t id = 1; id < kMaxKernelRows; ++id) {
    ASSERT_EQ(shapes.NameId(std::to_string(id)), id);
  }
  EXPECT_EQ(shapes.NameId("late"), Shapes::kUnnamed);
  EXPECT_EQ(shapes.Name(shapes.NameId("17")), "17");
}

TEST(Shapes, NeverOverflowsNorLosesKindGpuOrDirection) {
  Shapes shapes;
  for (std::uint32_t name = 1; name < 2 * kMaxShapes; ++name) {
    shapes.Id({Shape::Kind::kKernel, 0, 9, false, name});
  }
  for (std::uint8_t gpu = 0; gpu < std::uint8_t{kMaxGpus}; ++gpu) {
    for (std::uint32_t each = 0; each < 8 * kDirections; ++each) {
      const Shape wanted{Shape::Kind(each % 4), gpu, 9, each % 8 < 4, each / 8};
      const Shape got = shapes[shapes.Id(wanted)];
      ASSERT_TRUE(got.kind == wanted.kind && got.gpu == gpu && got.in_graph == wanted.in_graph);
      ASSERT_TRUE(got.kind != Shape::Kind::kCopy || got.subject == wanted.subject);
    }
  }
  EXPECT_LE(shapes.size(), kMaxShapes);
}

TEST(HandleIndex, EndsTheEpochJustWhenItTakesAnAnswerBack) {
  Epoch epoch;
  HandleIndex<4> index(epoch);
  auto ended = [&, seen = epoch.get()]() mutable {
    return std::exchange(seen, epoch.get()) != epoch.get();
  };
  index.Set(1, 10);
  index.Set(1, 10);
  index.Forget(2);
  EXPECT_FALSE(ended());
  index.Set(1, 11);
  EXPECT_TRUE(ended());
  index.Forget(1);
  EXPECT_TRUE(ended());
  index.Clear();
  EXPECT_TRUE(ended());
}

TEST(KnownLaunches, MayMissButAreNeverWrongNorOfAnotherEpoch) {
  const auto known = std::make_unique<KnownLaunches>();
  const auto key = [](std::uint16_t number) {
    return KnownLaunches::Key{number % 20U, number / 20U % 20, number / 400U % 5, number / 2000U};
  };
  constexpr std::uint16_t kLaunches = 10'000;
  for (std::uint16_t number = 0; number < kLaunches; ++number) {
    known->Remember(key(number), 1, {number, 0, 0});
    ASSERT_NE(known->Find(key(number), 1), nullptr);
  }
  for (std::uint16_t number = 0; number < kLaunches; ++number) {
    const KnownLaunches::Entry* entry = known->Find(key(number), 1);
    ASSERT_TRUE(entry == nullptr || entry->account.shape == number);
    ASSERT_EQ(known->Find(key(number), 2), nullptr);
  }
}

TEST(KnownLaunches, HoldNearlyAllOfAStep) {
  const auto known = std::make_unique<KnownLaunches>();
  std::mt19937_64 random(1);
  std::vector<KnownLaunches::Key> keys(300);
  for (auto& key : keys) known->Remember(key = {random() << 4, 128, 1, 0}, 1, {});
  EXPECT_LE(std::ranges::count(keys, nullptr, [&](auto& key) { return known->Find(key, 1); }), 6);
}

// A primary context comes back from a reset without any call that says so.
TEST(Contexts, HaveNoOnlyHandleOnceThereHasBeenAnother) {
  Epoch epoch;
  std::atomic<const void*> only_handle = nullptr;
  Contexts contexts(4, epoch, only_handle);

  contexts.Close(contexts.Open(Handle(1), 0, ContextKind::kPrimary));
  const Context first = contexts.Open(Handle(1), 0, ContextKind::kPrimary);
  EXPECT_EQ(only_handle, Handle(1));
  contexts.Close(first);
  contexts.Close(contexts.Open(Handle(2), 1, ContextKind::kPrimary));
  contexts.Open(Handle(1), 0, ContextKind::kPrimary);
  EXPECT_EQ(only_handle, nullptr);
}

TEST(StepTally, TheRecentStepHasTheWaitsOfAHostThatRunsAheadAndForgetsOldSteps) {
  StepTally tally;
  for (int step = 0; step < 100; ++step) tally.Add(kSecond);
  // Steps take the GPU 10 ms and the host 2 ms, and it waits at every fiftieth.
  for (int step = 1; step <= 6000; ++step) {
    tally.Add((step % 50 == 0 ? 402 : 2) * kMillisecond);
    if (step < 1500) continue;
    ASSERT_NEAR(tally.ToWire("nvtx")->recent_ns, 10 * kMillisecond, 1.2 * kMillisecond) << step;
  }
}

TEST(HandleIndex, MayMissButIsNeverWrong) {
  HandleIndex<4> index;
  for (std::uint64_t key = 1; key <= 100; ++key) {
    index.Set(key, key + 1000);
    ASSERT_EQ(index.Find(key), key + 1000);
    for (std::uint64_t earlier = 1; earlier < key; ++earlier) {
      ASSERT_TRUE(index.Find(earlier) == 0 || index.Find(earlier) == earlier + 1000);
    }
  }
  index.Forget(100);
  EXPECT_EQ(index.Find(100), 0U);
  EXPECT_EQ(index.Find(99), 1099U);
  index.Clear();
  EXPECT_EQ(index.Find(99), 0U);
}

TEST(ApiErrors, KeepsTheTotalAndFatalityPastTheCap) {
  ApiErrors errors;
  for (std::uint32_t call = 0; call < 1000; ++call) errors.Add(call / 2, CUDA_ERROR_INVALID_VALUE);
  errors.Add(0, CUDA_ERROR_ILLEGAL_ADDRESS);
  const std::vector<ApiErrors::Row> rows = errors.List();
  ASSERT_EQ(rows.size(), kMaxErrorRows);
  std::uint64_t total = 0;
  for (const ApiErrors::Row& row : rows) total += row.count;
  EXPECT_EQ(total, 1001U);
  EXPECT_TRUE(rows[1].entry_point == 1 && rows[1].count == 2 && !rows[1].fatal);
  EXPECT_TRUE(rows.back().other && rows.back().fatal && rows.back().count == 1);
  errors.Reset();
  EXPECT_TRUE(errors.List().empty());
}

struct GraphExecsTest : testing::Test {
  std::vector<GraphNode> Nodes() const { return {{Handle(1), kernel}, {Handle(2), copy}}; }
  void Launch(std::uint64_t times) { graphs.Find(exec)->launches += times; }

  Shapes shapes;
  std::unique_ptr<Counters> totals = std::make_unique<Counters>();
  GraphExecs graphs{shapes, *totals};
  const void* exec = Handle(100);
  Work kernel{shapes.Id({Shape::Kind::kKernel, 0, 1, true, 1}), 0, 0, 0};
  Work copy{shapes.Id({Shape::Kind::kCopy, 0, 1, true, 1}), 0, 1, 64};
};

TEST_F(GraphExecsTest, CountsEachLaunchWithTheNodesThatItHadThen) {
  graphs.Add(exec, 0, Nodes());
  Launch(1);
  graphs.SetEnabled(exec, Handle(2), false);
  Launch(10);
  graphs.SetWork(exec, Handle(1), {{Handle(3)}});
  Launch(100);
  graphs.SetWork(exec, nullptr, Nodes());  // The copy stays disabled.
  Launch(1000);
  graphs.Settle();
  Launch(10000);
  graphs.Remove(exec);
  EXPECT_EQ(graphs.Find(exec), nullptr);
  EXPECT_EQ(totals->shapes[kernel.shape].Get(), 11011U);
  EXPECT_EQ(totals->copies[0][1].bytes.Get(), 64U);
}

TEST_F(GraphExecsTest, SharesAShapeBetweenEqualContents) {
  graphs.Add(exec, 0, Nodes());
  graphs.Add(Handle(101), 0, Nodes());
  const ShapeId shared = graphs.ShapeOf(*graphs.Find(exec));
  EXPECT_EQ(graphs.ShapeOf(*graphs.Find(Handle(101))), shared);
  graphs.SetWork(exec, Handle(2), {{Handle(3), kernel}});
  const ShapeId changed = graphs.ShapeOf(*graphs.Find(exec));
  EXPECT_NE(changed, shared);
  EXPECT_EQ(*graphs.ContentsOf(shapes[changed]), (GraphContents{{kernel.shape, 2}}));
}

}  // namespace
}  // namespace cupti_exporter
