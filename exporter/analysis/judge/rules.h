// The judge's rules, each group in a file of its own.
#pragma once

#include <map>

#include "exporter/analysis/judge/judge.h"
#include "exporter/analysis/judge/run_rules.h"

namespace cupti_exporter::analysis {

using Findings = std::vector<Finding>;

// What a running job is judged by first. A job that has ended is judged as a whole.
inline constexpr double kRecentTime = 60e9;

// For what comes too seldom or too slowly to show in recent time.
inline constexpr std::array kLongerTimes = {15 * 60e9, 1e30};

// The part of a cause that a line needs to be named. A window keeps only its leading line, so of
// two that share a cause evenly, each seems to have a quarter.
inline constexpr double kLeastPartOfSite = 0.25;

// The other processes on each GPU, listed or not.
class Neighbours {
 public:
  explicit Neighbours(const Observation& observation);

  // Those that have used one of its GPUs during its life; at most a few.
  std::vector<const ObservedProcess*> Of(const ObservedProcess& process) const;

  // The samplers' views of the GPUs that `snapshot` has, with the process that wrote each.
  using Sampled = std::pair<const ObservedProcess*, const wire::DeviceT*>;
  std::vector<Sampled> DevicesOf(const wire::SnapshotT& snapshot) const;

 private:
  struct OnGpu {
    std::vector<const ObservedProcess*> users;
    std::vector<Sampled> samplers;
  };
  std::map<std::pair<std::string_view, std::string_view>, OnGpu> gpus_;
};

// When the process wrote its snapshot, in nanoseconds on one clock for all.
double EndOfLife(const ObservedProcess& process);
bool LivedAtOnce(const ObservedProcess& one, const ObservedProcess& other);

// Such as "process 42 (train.py)".
std::string ProcessText(const wire::SnapshotT& snapshot);

// What the other ranks of its run tell about one rank's time in collectives.
struct AmongRanks {
  // By cause: the share of its time in which it waits for others that are idle with that cause.
  std::array<double, kIdleCauses> awaited{};
  double for_interruptions = 0;  // See InterruptedShare.
  const Rank* straggler = nullptr;
  double for_straggler = 0;
  std::optional<Finding> straggling{};
};

// `spans` has the recent work of each member, where it has enough. The result is in their order.
std::vector<AmongRanks> CompareRanks(const RunVerdict& run, std::span<const Span* const> spans);
void FollowRun(const RunVerdict& run, const Rank& member, State& state);

// `recent` is its recent work, if it has enough and its GPU time was measured.
Rank FactsOf(const Verdict& verdict, const Span* recent, const Neighbours& neighbours, Time now);

// The share of a rank's time in checkpoints and rare stalls. The others wait, but it is not slow.
double InterruptedShare(const Span& span);

// The share of its time that other ranks of its run took, by their turns on its GPU.
double TurnsOfOtherRanks(const ObservedProcess& process, const Span& span,
                         const Neighbours& neighbours);

// One process and its work. `span` is the recent part, or all of it once the process has ended.
struct Case {
  const Verdict& verdict;
  const Span& span;
  const Neighbours& neighbours;
  const AmongRanks& among_ranks;

  const wire::SnapshotT& snapshot() const { return verdict.snapshot(); }
};

void FindEndings(const Verdict& verdict, const Neighbours& neighbours, Findings& findings);
void FindTrends(const Case& job, Findings& findings);
void FindSharing(const Case& job, Findings& findings);
void FindIdleCauses(const Case& job, Findings& findings);  // After FindSharing.
void FindInKernels(const Case& job, Findings& findings);
void FindInCollectives(const Case& job, Findings& findings);

// Empty unless much of the idle time is neither a rare stall nor a server's rest,
// or the process waits for a straggler.
std::string NoteOnIdleTime(const Case& job);

double PeakMemoryOf(const wire::SnapshotT& snapshot);

// Whether the name is that of a single-precision matrix product or convolution on ordinary cores.
bool IsPlainMatrixKernel(std::string_view name);

// Whether it is that of a product on tensor cores whose rows are not aligned to 16 bytes.
bool IsMisalignedMatrixKernel(std::string_view name);

}  // namespace cupti_exporter::analysis
