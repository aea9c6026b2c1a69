#include "bench/native/known_times.h"

#include <array>
#include <random>
#include <thread>

#include "bench/native/gpu.h"

namespace cupti_exporter::bench {
namespace {

class SpinningJob {
 public:
  // Each of these is one round of a job. `progress` runs from 0 to 1.

  void CpuAhead(double /*progress*/) {
    double queued = 0;
    for (int i = 0; i < 200; ++i) queued += Spin("spin_a", 8e-3) + Spin("spin_b", 2e-3);
    FillAndWait(queued);
  }

  // As with real kernels, the long launches have the large grids. They grow commoner halfway.
  void MixedSizes(double progress) {
    std::bernoulli_distribution large(progress < 0.5 ? 0.02 : 0.1);
    double queued = 0;
    for (int i = 0; i < 10; ++i) {
      queued += large(random_) ? Spin("spin_a", 10e-3, 0, 64) : Spin("spin_a", 200e-6);
    }
    FillAndWait(queued);
  }

  // The long kernel first comes late, when the start of the job is no longer being traced.
  // The empty kernels make up much of the busy time here, so that is unknown.
  void RareLong(double progress) {
    const Clock::time_point end = After(std::uniform_real_distribution(0.3, 0.7)(random_));
    while (Clock::now() < end) LaunchMany(JobsLaunch(), empty_, streams_[0], 100);
    if (progress > 0.3) Spin("spin_a", 50e-3);
    Synchronize();
  }

  void Overlap(double /*progress*/) {
    constexpr double kLength = 5e-3;
    for (unsigned stream = 0; stream < streams_.size(); ++stream) {
      Spin(stream == 0 ? "spin_a" : "spin_b", kLength, stream);
    }
    FillAndWait(kLength);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }

  void Steady(double /*progress*/) { FillAndWait(Spin("spin_a", 300e-6) + Spin("spin_b", 700e-6)); }

  const std::map<std::string, double>& truth() const { return truth_; }

 private:
  double Spin(const std::string& name, double seconds, unsigned stream = 0, unsigned blocks = 1) {
    auto nanoseconds = static_cast<std::uint64_t>(seconds * 1e9);
    void* argument = &nanoseconds;
    CUDA_CALL(cuLaunchKernel, spins_.at(name), blocks, 1, 1, 1, 1, 1, 0, streams_[stream],
              &argument, nullptr);
    truth_[name] += seconds;
    return seconds;
  }

  // Spins alone are so cheap to trace that all would be. Empty kernels beside them force sampling,
  // and stop early enough to add no busy time.
  void FillAndWait(double busy_seconds) {
    for (const Clock::time_point end = After(0.8 * busy_seconds); Clock::now() < end;) {
      LaunchMany(JobsLaunch(), empty_, filler_, 4);
    }
    Synchronize();
    truth_["busy"] += busy_seconds;
  }

  CUfunction empty_ = Kernel("empty");
  std::map<std::string, CUfunction> spins_ = {{"spin_a", Kernel("spin_a")},
                                              {"spin_b", Kernel("spin_b")}};
  std::array<CUstream, 3> streams_ = {NewStream(), NewStream(), NewStream()};
  CUstream filler_ = NewStream();
  std::mt19937 random_;
  std::map<std::string, double> truth_;
};

}  // namespace

std::map<std::string, double> RunKnownTimes(const std::string& job, double seconds) {
  const std::map<std::string, void (SpinningJob::*)(double)> rounds = {
      {"cpu_ahead", &SpinningJob::CpuAhead}, {"mixed_sizes", &SpinningJob::MixedSizes},
      {"rare_long", &SpinningJob::RareLong}, {"overlap", &SpinningJob::Overlap},
      {"steady", &SpinningJob::Steady},
  };
  const auto round = rounds.find(job);
  if (round == rounds.end()) throw std::invalid_argument("unknown job: " + job);
  SpinningJob spinning;
  for (double elapsed = 0; elapsed < seconds;) {
    elapsed += 1e-9 * NanosecondsOf([&] { (spinning.*round->second)(elapsed / seconds); });
  }
  return spinning.truth();
}

}  // namespace cupti_exporter::bench
