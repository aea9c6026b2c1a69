// What sampled mode costs a job whose ranks meet at a barrier after every step, in simulation.
#include <algorithm>
#include <array>
#include <cstdio>
#include <vector>

#include "bench/governor/rank.h"
#include "snapshot/settings.h"

namespace cupti_exporter {
namespace {

constexpr double kTarget = 0.01;
constexpr Nanos kJobLength = 120 * kSecond;
constexpr Nanos kEpoch = 1'700'000'000 * kSecond;

// Each rank makes between this share of the job's launches and all of them, in a step as long.
constexpr double kFewestLaunches = 0.5;

struct Job {
  const char* name;
  Step step;
};
constexpr std::array kJobs = {
    Job{"Launch-bound, 50,000 launches/s, 10 ms steps", {10 * kMillisecond, 500, 0, 22}},
    Job{"Mixed, 10,000 launches/s, 20 ms steps", {20 * kMillisecond, 200, 0.1, 22}},
    Job{"Transformer, 5,000 launches/s, 300 ms steps", {300 * kMillisecond, 1500, 0.3, 22}},
    Job{"Graph replay, 1,000 launches/s, 4 ms steps", {4 * kMillisecond, 4, 1, 4}}};

struct Cluster {
  const char* name;
  int ranks;
  Nanos clock_spread;  // The most that two ranks' clocks differ.

  bool must_meet_target() const { return clock_spread <= kMillisecond; }
};
constexpr std::array kClusters = {Cluster{"1 rank", 1, 0},
                                  Cluster{"512 ranks, same clock", 512, 0},
                                  Cluster{"within 0.1 ms", 512, 100 * kMicrosecond},
                                  Cluster{"within 1 ms", 512, kMillisecond},
                                  Cluster{"within 10 ms", 512, 10 * kMillisecond},
                                  Cluster{"independent windows", 512, 1'000'000 * kSecond}};

double Slowdown(const Step& step, const Cluster& cluster, double budget) {
  std::mt19937_64 random(1);
  std::vector<Rank> ranks;
  ranks.reserve(cluster.ranks);
  for (int index = 0; index < cluster.ranks; ++index) {
    Step own = step;
    if (index > 0) own.launches *= std::uniform_real_distribution(kFewestLaunches, 1.0)(random);
    const Nanos offset = std::uniform_int_distribution<Nanos>(0, cluster.clock_spread)(random);
    ranks.emplace_back(own, budget, kEpoch + offset, random());
  }
  const Nanos steps = kJobLength / step.length;
  Nanos barrier = 0;
  for (Nanos done = 0; done < steps; ++done) {
    const Nanos start = barrier;
    for (Rank& rank : ranks) barrier = std::max(barrier, rank.RunStep(start));
  }
  return static_cast<double>(barrier) / static_cast<double>(steps * step.length) - 1;
}

bool PrintTable() {
  const double budget = DefaultSettings().overhead_budget;
  std::printf("Slowdown of the whole job, with a budget of %g%% and a target of %g%%\n\n| Job |",
              budget * 100, kTarget * 100);
  for (const Cluster& cluster : kClusters) std::printf(" %s |", cluster.name);
  std::printf("\n|---|");
  for (std::size_t column = 0; column < kClusters.size(); ++column) std::printf("--:|");
  bool met = true;
  for (const Job& job : kJobs) {
    std::printf("\n| %s |", job.name);
    for (const Cluster& cluster : kClusters) {
      const double slowdown = Slowdown(job.step, cluster, budget);
      const bool missed = cluster.must_meet_target() && slowdown > kTarget;
      std::printf(" %.2f%%%s |", slowdown * 100, missed ? " (missed)" : "");
      met &= !missed;
    }
  }
  std::printf("\n");
  return met;
}

}  // namespace
}  // namespace cupti_exporter

int main() { return cupti_exporter::PrintTable() ? 0 : 1; }
