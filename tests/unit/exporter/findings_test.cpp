// Each rule on both sides of its threshold. The verdicts on real jobs are tested on their
// recordings.
#include "exporter/analysis/judge/rules.h"
#include "tests/unit/exporter/judged.h"

namespace cupti_exporter::analysis {
namespace {

using testing::HasSubstr;

std::string IdsWith(const Second& second) { return IdsOf(MadeUpJob().For(10, second)); }

TEST(Findings, ACauseThatTakesMuchOfEachStepIsNamedWithItsLine) {
  for (const auto& [cause, id] : {std::pair(IdleCause::input, "input_starved"),
                                  {IdleCause::host, "host_bound"},
                                  {IdleCause::checkpoint, "checkpoint_stalls"},
                                  {IdleCause::compile, "recompiling"},
                                  {IdleCause::garbage_collection, "garbage_collection"},
                                  {IdleCause::allocator, "allocator_churn"}}) {
    const Judged judged(MadeUpJob().For(10, Second().Idle(cause, 0.16)));
    ASSERT_EQ(judged.Ids(), id);
    EXPECT_EQ(judged.first().site, "a.py:1 f");
    EXPECT_THAT(judged.first().evidence, HasSubstr("1.60ms of a step of 10.0ms"));
    EXPECT_TRUE(Judged(MadeUpJob().For(10, Second().Idle(cause, 0.14)))[0].healthy()) << id;
  }
}

TEST(Findings, IdleTimeThatNoFindingCoversIsNoHealth) {
  const Judged mixed(
      MadeUpJob().For(10, Second().Idle(IdleCause::input, 0.13).Idle(IdleCause::host, 0.12)));
  EXPECT_EQ(mixed.Ids(), "");
  EXPECT_THAT(mixed[0].Headline(), HasSubstr("accounts for that: input 13%, host 12%."));
  for (const IdleCause cause : {IdleCause::unexplained, IdleCause::shared_gpu})
    EXPECT_FALSE(Judged(MadeUpJob().For(10, Second().Idle(cause, 0.11)))[0].healthy());
}

TEST(Findings, AStallMustComeBack) {
  MadeUpJob job;
  job.For(3);
  for (int stalls = 1; stalls <= 3; ++stalls) {
    job.For(1, Second().Stall(IdleCause::checkpoint, 0.9).Steps(25)).For(1);
    EXPECT_EQ(IdsOf(job), stalls < 3 ? "" : "checkpoint_stalls");
  }
  EXPECT_THAT(Judged(job).first().evidence,
              HasSubstr("3 stalls of about 900ms, one every 225 steps"));
}

TEST(Findings, StallsThatAreMinutesApartCountWhileTheyGoOn) {
  const auto lasting = [](std::uint64_t seconds, bool stalls) {
    Second second;
    second.Steps(0).With([&](wire::WindowT& window) {
      const std::uint64_t all = window.wall_ns = seconds * kWindowNs;
      *window.split = {stalls ? 0 : all, 0, 0, stalls ? all : 0};
      wire::IdleT& row = IdleRow(window, IdleCause::checkpoint);
      row.total_ns = row.stall_ns = row.longest_stall_ns = stalls ? all : 0;
      row.stalls = stalls ? 1 : 0;
    });
    return second;
  };
  MadeUpJob job;
  for (int round = 0; round < 4; ++round) job.For(1, lasting(100, true)).For(3, lasting(60, false));
  EXPECT_EQ(IdsOf(job), "checkpoint_stalls");
  EXPECT_EQ(IdsOf(job.For(12, lasting(60, false))), "");
}

TEST(Findings, ARunningJobIsJudgedByRecentTimeAndAnEndedOneAsAWhole) {
  MadeUpJob job;
  job.For(40, Second().Idle(IdleCause::input, 0.6)).For(60);
  EXPECT_EQ(IdsOf(job), "");
  EXPECT_EQ(IdsOf(job.Exits(0)), "input_starved");
}

TEST(Findings, AServerThatAwaitsRequestsIsHealthy) {
  MadeUpJob server;
  server.For(10, Second().Idle(IdleCause::host, 0.9).With([](wire::WindowT& window) {
    window.requests_ns = kWindowNs * 8 / 10;
  }));
  server.Quiet(100).snapshot.progress->awaits_requests = true;
  EXPECT_TRUE(Judged(server)[0].healthy());
  EXPECT_FALSE(Judged(server.Quiet(300))[0].judged_any());
}

TEST(Findings, WithNoStacksOnlyALoopIsHostBound) {
  MadeUpJob job;
  job.For(10, Second().Idle(IdleCause::host, 0.5, "").Steps(0));
  EXPECT_EQ(IdsOf(job), "host_bound");
  job.snapshot.steps.reset();
  EXPECT_EQ(IdsOf(job), "");
}

TEST(Findings, AWarmUpMayCompileForLong) {
  Second compiling;
  compiling.Stall(IdleCause::compile, 0.95).Steps(0).With([](auto& window) { window.loads = 3; });
  MadeUpJob job;
  EXPECT_EQ(Judged(job.For(19, compiling))[0].why_not, "it has not finished compiling");
  EXPECT_EQ(IdsOf(job.For(1, compiling)), "recompiling");
  // It was a warm-up after all, and the evaluation needs a graph of its own.
  EXPECT_TRUE(Judged(job.For(5))[0].healthy());
  EXPECT_EQ(IdsOf(job.For(4, compiling).For(3)), "");
}

TEST(Findings, ShortGapsAreTheWaitsOnlyIfAStepHasSeveral) {
  EXPECT_EQ(IdsWith(Second().Idle(IdleCause::launch, 0.21)), "launch_bound");
  EXPECT_EQ(IdsWith(Second().Idle(IdleCause::launch, 0.19)), "");
  Second both;
  both.Idle(IdleCause::launch, 0.1).Idle(IdleCause::sync, 0.15);
  EXPECT_EQ(IdsWith(both.Waits(400)), "frequent_syncs");
  EXPECT_EQ(IdsWith(both.Waits(399)), "launch_bound");
}

TEST(Findings, IdleTimeAfterWaitsIsBlamedOnALineThatMakesThem) {
  const Second waiting = Second().Waits(1000).Idle(IdleCause::sync, 0.3, "a.py:9 update");
  const auto line_with = [&](std::uint64_t waits_in_update) {
    MadeUpJob job;
    job.For(10, waiting).WaitedAt("a.py:8 log", 50'000).WaitedAt("a.py:9 update", waits_in_update);
    return Judged(job).first().site;
  };
  EXPECT_EQ(line_with(4), "a.py:8 log");
  EXPECT_EQ(line_with(9000), "a.py:9 update");

  MadeUpJob slowing;
  slowing.For(23).For(5, Second().Steps(50).Idle(IdleCause::sync, 0.5, "a.py:9 update"));
  const Judged judged(slowing.WaitedAt("a.py:8 log", 2800));
  ASSERT_EQ(judged.Ids(), "slower");
  EXPECT_EQ(judged.first().site, "a.py:8 log");
}

TEST(Findings, ALineThatHasLongReadTheLossIsNotBlamedForNewWaits) {
  const Second waiting = Second().Waits(1100).Idle(IdleCause::sync, 0.3, "a.py:9 update");
  const Second merged = Second().With([](wire::WindowT& window) {
    for (int second = 1; second < 1000; ++second) Extend(window, Second().window());
  });
  const auto line_after = [&](int seconds) {
    MadeUpJob job;
    job.For(1, merged).For(seconds, waiting);
    job.WaitedAt("a.py:8 log", 100'000 + 100UL * seconds);
    job.WaitedAt("a.py:7 check", 1000UL * seconds);
    const Judged judged(job);
    EXPECT_EQ(judged.Ids(), "frequent_syncs");
    return judged.first().site;
  };
  EXPECT_EQ(line_after(60), "");
  EXPECT_EQ(line_after(200), "a.py:7 check");
}

TEST(Findings, GpusThatTakeTurnsAreNotLaunchBound) {
  EXPECT_EQ(IdsWith(Second().With([](wire::WindowT& window) {
              *window.split = {kWindowNs, 0, 0, 3 * kWindowNs};
              IdleRow(window, IdleCause::launch).total_ns = 3 * kWindowNs;
            })),
            "");
}

TEST(Findings, ASlowdownIsToldWithItsStepItsSideAndItsLine) {
  MadeUpJob job;
  job.For(23).For(5, Second().Steps(50).Idle(IdleCause::input, 0.5, "data.py:58 read"));
  const Judged judged(job);
  ASSERT_EQ(judged.Ids(), "slower");
  EXPECT_EQ(judged.first().evidence,
            "Since about step 2300, a step takes 100% longer: 20.0ms instead of 10.0ms. All of "
            "that is on the host.");
  EXPECT_EQ(judged.first().site, "data.py:58 read");
  EXPECT_EQ(IdsOf(job.For(1)), "");
  EXPECT_THAT(Judged(MadeUpJob().For(9).For(5, Second().Steps(50))).first().evidence,
              HasSubstr("All of that is on the GPU"));
}

TEST(Findings, ASlowdownThatTwoLinesShareEvenlyNamesTheLarger) {
  const auto led_by = [](const std::string& line, std::uint64_t percent) {
    return Second().Steps(50).Idle(IdleCause::host, 0.5, line).With([&](wire::WindowT& window) {
      wire::IdleT& row = IdleRow(window, IdleCause::host);
      row.site_ns = row.total_ns * percent / 100;
    });
  };
  MadeUpJob job;
  job.For(23).For(5, led_by("a.py:30 forward", 51)).For(4, led_by("a.py:31 backward", 55));
  const Judged judged(job);
  ASSERT_EQ(judged.first().problem, &kSlower);
  EXPECT_EQ(judged.first().site, "a.py:31 backward");

  MadeUpJob spread;
  spread.For(23).For(5, led_by("a.py:30 forward", 20)).For(4, led_by("a.py:31 backward", 25));
  EXPECT_EQ(Judged(spread).first().site, "");
}

TEST(Findings, ASmallSlowdownMustLastAndAServerHasNone) {
  MadeUpJob job;
  EXPECT_EQ(IdsOf(job.For(30).For(10, Second().Steps(80))), "");
  EXPECT_EQ(IdsOf(job.For(15, Second().Steps(80))), "slower");
  job.snapshot.steps->basis = "pattern";
  job.snapshot.progress->serves = true;
  EXPECT_EQ(IdsOf(job), "");
  EXPECT_EQ(IdsOf(MadeUpJob().For(30).For(30, Second().Steps(85))), "");
  EXPECT_EQ(IdsOf(MadeUpJob().For(30).For(2, Second().Steps(10))), "");
}

MadeUpJob& Holding(MadeUpJob& job, std::uint64_t peak) {
  job.snapshot.gpus[0]->memory.clear();
  Append(job.snapshot.gpus[0]->memory).peak_bytes = peak;
  return job;
}

Second Growing(std::uint64_t bytes) {
  Second second;
  second.With([&](wire::WindowT& window) {
    window.memory_rises = 1;
    window.memory_growth_bytes = bytes;
  });
  return second;
}

TEST(Findings, MemoryMustRiseOftenMuchAndThroughout) {
  const auto ids = [](int rising, std::uint64_t each, int settled, std::uint64_t peak) {
    return IdsOf(Holding(MadeUpJob().For(rising, Growing(each)).For(settled), peak));
  };
  EXPECT_EQ(ids(9, kGibibyte / 8, 0, 20 * kGibibyte), "memory_growing");
  EXPECT_EQ(ids(7, kGibibyte, 0, 20 * kGibibyte), "");
  EXPECT_EQ(ids(9, kGibibyte / 8, 5, 20 * kGibibyte), "");
  EXPECT_EQ(ids(9, kGibibyte / 8, 0, 30 * kGibibyte), "");
  EXPECT_EQ(ids(9, kGibibyte / 50, 0, kGibibyte), "");
}

TEST(Findings, OutOfMemoryTellsALeakFromANeighbourAndFromFragments) {
  MadeUpJob job;
  Holding(job.For(9).Exits(1), 40 * kGibibyte).snapshot.refusal =
      std::make_unique<wire::RefusalT>();
  wire::RefusalT& refusal = *job.snapshot.refusal;
  refusal.by_framework = true;
  refusal.bytes = kGibibyte;
  refusal.held_bytes = refusal.tensor_bytes = 40 * kGibibyte;
  refusal.gpu_total_bytes = 41 * kGibibyte;
  EXPECT_EQ(Judged(job).first().evidence,
            "PyTorch's allocator refused a request for 1.00 GiB while the process held 40.00 GiB.");
  refusal.tensor_bytes = 20 * kGibibyte;
  EXPECT_THAT(std::string(Judged(job).first().remedy), HasSubstr("fragmented"));

  refusal.gpu_total_bytes = 80 * kGibibyte;
  MadeUpJob neighbour;
  Holding(neighbour.For(9), 0).snapshot.gpus[0]->memory[0]->allocated_bytes = 39 * kGibibyte;
  neighbour.snapshot.pid = 7;
  EXPECT_THAT(
      Judged({job.Seen(), neighbour.Seen()}).first().evidence,
      HasSubstr("Other processes held 40.00 GiB of the GPU's 80.00 GiB, most of all process 7"));
  EXPECT_THAT(Judged(job.For(9, Growing(kGibibyte))).first().evidence,
              HasSubstr("had been growing, by 9.00 GiB"));
}

TEST(Findings, ANeighbourCountsOnlyWhileBothWantTheGpu) {
  MadeUpJob job;
  MadeUpJob other;
  job.For(10);
  other.For(10).snapshot.pid = 7;
  const Judged both({job.Seen(), other.Seen()});
  ASSERT_EQ(both.Ids(), "shared_gpu");
  EXPECT_THAT(both.first().evidence, HasSubstr("most of all process 7 (train)"));
  EXPECT_NEAR(both.first().share, 0.5, 0.01);
  MadeUpJob third;
  third.For(10).snapshot.pid = 8;
  EXPECT_NEAR(Judged({job.Seen(), other.Seen(), third.Seen()}).first().share, 2.0 / 3, 0.01);
  other.snapshot.written_unix_ns += 9 * kWindowNs;
  EXPECT_EQ(Judged({job.Seen(), other.Seen()}).Ids(), "");
  other.snapshot.written_unix_ns = job.snapshot.written_unix_ns;
  other.snapshot.gpus[0]->kernels.clear();
  EXPECT_EQ(Judged({job.Seen(), other.Seen()}).Ids(), "");
}

TEST(Findings, TurnsThatNoKnownNeighbourCanHaveTakenBlameNone) {
  MadeUpJob job;
  job.For(10, Second().Idle(IdleCause::shared_gpu, 0.4));
  MadeUpJob quiet;
  quiet.For(10, Second().Idle(IdleCause::host, 0.95)).snapshot.pid = 7;
  for (const Judged& judged : {Judged(job), Judged({job.Seen(), quiet.Seen()})}) {
    ASSERT_EQ(judged.Ids(), "shared_gpu");
    EXPECT_THAT(judged.first().evidence, HasSubstr("waited 40% of the time for the turns"));
  }
}

TEST(Findings, ASlowdownThatANeighbourBringsIsNotOnTheHost) {
  MadeUpJob job;
  job.For(20).For(20, Second().Steps(50).Idle(IdleCause::shared_gpu, 0.5));
  const Judged judged(job);
  const auto slower = std::ranges::find(judged[0].findings, &kSlower, &Finding::problem);
  ASSERT_NE(slower, judged[0].findings.end());
  EXPECT_THAT(slower->evidence, HasSubstr("All of that is on the GPU"));
}

TEST(Findings, ANodesSamplerNamesANeighbourWithoutTheShim) {
  MadeUpJob job;
  wire::DeviceT& device = AddDevice(job.For(10).snapshot);
  for (const auto& [label, pid] : {std::pair("900", 42), {"901", 5}}) {
    AddReading(device, wire::Quantity::process_owner, pid, 0, label);
    AddReading(device, wire::Quantity::process_utilization, 0.5, 0, label);
  }
  EXPECT_THAT(Judged(job).first().evidence, HasSubstr("50% of the time, most of all process 901."));
}

TEST(Findings, TheInterpretersShutdownIsNoPartOfTheWork) {
  const Second last = Second().Steps(10).Stall(IdleCause::startup, 0.9);
  const Judged starved(
      MadeUpJob().For(4, Second().Idle(IdleCause::input, 0.82)).For(1, last).Exits(0));
  EXPECT_DOUBLE_EQ(starved.first().share, 0.8);
  EXPECT_THAT(starved.first().evidence, HasSubstr("For 80% of 4.10s of work"));

  const Second idle = Second().Idle(IdleCause::host, 0.13).Idle(IdleCause::sync, 0.116);
  EXPECT_EQ(Judged(MadeUpJob().For(4, idle).For(1, last).Exits(0))[0].note,
            "The GPU was idle 24% of the time, and no one finding accounts for that: host 13%, "
            "sync 11%.");
}

TEST(Findings, SlowMatrixKernelsMustMatterAfterTheWarmUp) {
  for (const auto& [name, id] :
       {std::pair("ampere_sgemm_128x64_nn", "tensor_cores_unused"),
        {"Kernel2<cutlass_75_tensorop_bf16_s1688gemm_bf16_128x128_tn_align1>",
         "misaligned_matmul"}}) {
    MadeUpJob job;
    AddKernel(job.For(10).snapshot, name, 1).timing =
        std::make_unique<wire::Timing>(4 * kWindowNs, 0, 0);
    EXPECT_EQ(IdsOf(job), id);
    job.snapshot.gpus[0]->time = std::make_unique<wire::GpuTimeT>();
    job.snapshot.gpus[0]->time->busy_ns = 13 * kWindowNs;
    EXPECT_EQ(IdsOf(job), "");
  }
}

TEST(Findings, KernelsAreToldByTheirNames) {
  for (const char* name :
       {"ampere_sgemm_128x64_nn", "Kernel2<cutlass_80_simt_sgemm_256x128_8x4_nn_align1>",
        "sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize128x128x8_stage3_ffma",
        "sm80_xmma_fprop_implicit_gemm_f32f32_f32f32_f32_nchwkcrs_nchw",
        "volta_scudnn_winograd_128x128", "wgrad_alg0_engine<float,128>"}) {
    EXPECT_TRUE(IsPlainMatrixKernel(name)) << name;
  }
  for (const char* name :
       {"nvjet_sm90_tst_256x128_64x4_1x2_h_bz_coopA_NNT", "sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n",
        "Kernel2<cutlass_80_tensorop_s1688gemm_128x128_32x3_nn_align4>",
        "ampere_bf16_s16816gemm_bf16_128x128_ldg8_f2f_nn", "Kernel2<cutlass_80_simt_dgemm_64x64>",
        "gemv2T_kernel_val<int,float>", "simt_stencil", "other"}) {
    EXPECT_FALSE(IsPlainMatrixKernel(name)) << name;
  }
}

TEST(Findings, AlignmentIsToldByTheNameAndTheType) {
  for (const char* name : {"cutlass_80_tensorop_f16_s16816gemm_f16_128x128_64x3_nn_align2",
                           "Kernel2<cutlass_80_tensorop_bf16_s16816gemm_bf16_64x64_tn_align4>",
                           "cutlass_80_tensorop_s1688gemm_64x64_16x6_nn_align1"}) {
    EXPECT_TRUE(IsMisalignedMatrixKernel(name)) << name;
  }
  for (const char* name : {"cutlass_80_tensorop_s1688gemm_128x128_32x3_nn_align4",
                           "cutlass_80_tensorop_bf16_s16816gemm_bf16_64x64_tn_align8",
                           "cutlass_80_tensorop_i16832gemm_s8_f16_128x64_tn_align16",
                           "cutlass_80_simt_sgemm_64x64_8x5_nt_align1", "roi_align1"}) {
    EXPECT_FALSE(IsMisalignedMatrixKernel(name)) << name;
  }
}

TEST(Findings, TooLittleWorkIsNotJudged) {
  Second starting;
  starting.Idle(IdleCause::input, 0.9).With([](auto& window) { window.starting = true; });
  const Judged judged(MadeUpJob().For(30, starting).For(1, Second().Idle(IdleCause::launch, 0.7)));
  EXPECT_EQ(judged.Ids(), "");
  EXPECT_FALSE(judged[0].judged_any() || judged[0].healthy());
}

}  // namespace
}  // namespace cupti_exporter::analysis
