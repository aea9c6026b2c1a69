// Made-up jobs for the judge, one window at a time.
#pragma once

#include <functional>

#include "exporter/analysis/judge/judge.h"
#include "tests/unit/exporter/observed.h"

namespace cupti_exporter::analysis {

using wire::IdleCause;

inline constexpr std::uint64_t kWindowNs = 1'000'000'000;
inline constexpr std::uint64_t kGibibyte = 1 << 30;

// A second of training: 100 steps, each with 300 launches and one wait for the loss.
class Second {
 public:
  Second() {
    window_.wall_ns = kWindowNs;
    window_.launches = 30'000;
    window_.split = std::make_unique<wire::TimeSplit>(kWindowNs, 0, 0, 0);
    Steps(100).Waits(100);
  }

  Second& Idle(IdleCause cause, double share, const std::string& site = "a.py:1 f") {
    wire::IdleT& row = IdleRow(window_, cause);
    row.total_ns = row.site_ns = Take(share);
    row.site = site;
    Split(0, row.total_ns);
    return *this;
  }
  Second& Stall(IdleCause cause, double share) {
    wire::IdleT& row = IdleRow(Idle(cause, share).window_, cause);
    row.stall_ns = row.longest_stall_ns = row.total_ns;
    row.stalls = 1;
    return *this;
  }
  Second& Communication(double share) { return Split(Take(share), 0); }
  Second& Steps(std::uint64_t count) {
    window_.steps = count;
    window_.timed_steps = std::make_unique<wire::Calls>(count, count > 0 ? kWindowNs : 0);
    return *this;
  }
  Second& Waits(std::uint64_t count) {
    window_.sync_waits = std::make_unique<wire::Calls>(count, 0);
    return *this;
  }
  Second& With(const std::function<void(wire::WindowT&)>& change) {
    change(window_);
    return *this;
  }
  const wire::WindowT& window() const { return window_; }

 private:
  static std::uint64_t Take(double share) { return std::llround(share * kWindowNs); }
  Second& Split(std::uint64_t communication, std::uint64_t idle) {
    const wire::TimeSplit old = *window_.split;
    *window_.split = {old.compute_ns() - communication - idle,
                      old.communication_ns() + communication, 0, old.idle_ns() + idle};
    return *this;
  }

  wire::WindowT window_;
};

class MadeUpJob {
 public:
  explicit MadeUpJob(const std::string& rank = "")
      : snapshot(Sample("0000000" + (rank.empty() ? "a" : rank))) {
    snapshot.rank = rank;
    snapshot.progress = std::make_unique<wire::ProgressT>();
    snapshot.progress->launched = true;
    snapshot.steps = std::make_unique<wire::StepsT>();
    snapshot.steps->basis = "optimizer";
    snapshot.gpus[0]->kernels[0]->timing = std::make_unique<wire::Timing>(kWindowNs, 0, 0);
    if (rank.empty()) return;
    snapshot.gpus[0]->uuid += rank;
    AddKernel(snapshot, "ncclDevKernel_AllReduce_Sum_f32_RING_LL", 1000);
  }

  MadeUpJob& For(int seconds, const Second& second = Second()) {
    for (int each = 0; each < seconds; ++each) {
      wire::WindowT& window = Append(snapshot.windows);
      window.starting = second.window().starting;
      Extend(window, second.window());
      window.last_step = snapshot.steps ? snapshot.steps->count += window.steps : 0;
      snapshot.written_unix_ns += window.wall_ns;
    }
    return *this;
  }
  MadeUpJob& WaitedAt(const std::string& site, std::uint64_t times) {
    wire::SiteT& row = Append(snapshot.wait_sites);
    row.name = site;
    row.calls = times;
    return *this;
  }
  MadeUpJob& Quiet(std::uint64_t seconds, const std::string& blocked_in = "") {
    snapshot.progress->last_launch_age_ns = seconds * kWindowNs;
    snapshot.progress->blocked_ns = blocked_in.empty() ? 0 : seconds * kWindowNs;
    snapshot.progress->blocked_function = blocked_in;
    return *this;
  }
  MadeUpJob& Exits(int status) {
    snapshot.exited = true;
    snapshot.exit_status = status;
    return *this;
  }
  ObservedProcess Seen() const { return Observed(snapshot, !snapshot.exited); }

  wire::SnapshotT snapshot;
};

// At 500 W and 60% of the peak, with 1 GiB held.
inline Second Metered(std::uint32_t processes = 1) {
  Second second;
  second.With([&](wire::WindowT& window) {
    wire::UsageT& usage = UsageRow(window);
    usage.joules = 500;
    usage.metered_seconds = usage.counted_seconds = 1;
    usage.flop_seconds = 0.6;
    usage.crowded_seconds = processes > 1 ? 1 : 0;
    usage.most_processes = processes;
    window.memory_bytes = 1 << 30;
  });
  return second;
}

// Its model would keep the GPU at half of its peak, at 100 steps a second.
inline MadeUpJob OnH200(const std::string& rank = "", const std::string& uuid = "GPU-1") {
  MadeUpJob job(rank);
  job.snapshot.gpus[0]->name = "NVIDIA H200";
  job.snapshot.gpus[0]->uuid = uuid;
  job.snapshot.flops_per_step = 989.4e12 / 200;
  return job;
}

// Keeps the observation for as long as the verdicts point into it.
struct Judged {
  explicit Judged(std::vector<ObservedProcess> processes) : seen(Seeing(std::move(processes))) {}
  explicit Judged(const MadeUpJob& job) : Judged(std::vector{job.Seen()}) {}

  const Verdict& operator[](std::size_t index) const { return judgement.processes.at(index); }
  const Finding& first(std::size_t index = 0) const { return (*this)[index].findings.at(0); }

  std::string Ids(std::size_t index = 0) const {
    std::string ids;
    for (const Finding& finding : (*this)[index].findings)
      ids.append(ids.empty() ? "" : " ").append(finding.problem->id);
    return ids;
  }

  Observation seen;
  Judgement judgement{seen};
};

inline std::string IdsOf(const MadeUpJob& job) { return Judged(job).Ids(); }

}  // namespace cupti_exporter::analysis
