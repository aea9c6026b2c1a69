// Which processes are one run. Several may have one name: a job that is started again has the same
// address and port, while the ranks of its earlier attempt linger or hang. And a rank's child that
// uses a GPU inherits its number.
#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "exporter/analysis/judge/run_rules.h"

namespace cupti_exporter::analysis {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

// Processes that belong together, and what speaks against more.
struct Cohort {
  explicit Cohort(const Rank& rank)
      : members{&rank}, numbers{NumberOf(rank)}, last_start(rank.started), up(rank.up) {
    const std::size_t partners = ProcessesInLargestCommunicator(rank).value_or(0);
    calls_all = partners > 1 && partners >= rank.world_size.value_or(0);
    has_met_all = calls_all && LargestCommunicatorOf(rank)->stage != wire::Stage::joining;
    if (has_met_all || (!rank.up && rank.collectives > 0)) complete_at = rank.seen;
    if (rank.standstill && rank.collectives > 0) complete_at -= rank.standstill->time;
  }

  bool SharesANumberWith(const Cohort& other) const {
    const auto [fewer, more] =
        numbers.size() < other.numbers.size() ? std::pair(this, &other) : std::pair(&other, this);
    return std::ranges::any_of(fewer->numbers, [&all = more->numbers](const std::string& number) {
      return all.contains(number);
    });
  }

  // For two that share no communicator.
  bool MayBeOneRunWith(const Cohort& other) const {
    constexpr double kSlack = 2;  // Times that come through Prometheus are no more exact.
    const auto excludes = [](const Cohort& one, const Cohort& next) {
      return (one.has_met_all && next.calls_all) || next.last_start > one.complete_at + kSlack;
    };
    return !excludes(*this, other) && !excludes(other, *this) && !SharesANumberWith(other);
  }

  void Absorb(Cohort& other) {
    if (members.size() < other.members.size()) std::swap(*this, other);
    members.insert(members.end(), other.members.begin(), other.members.end());
    other.members.clear();
    numbers.merge(other.numbers);
    last_start = std::max(last_start, other.last_start);
    complete_at = std::min(complete_at, other.complete_at);
    up |= other.up;
    calls_all |= other.calls_all;
    has_met_all |= other.has_met_all;
  }

  std::vector<const Rank*> members;
  std::set<std::string> numbers;
  double last_start;
  double complete_at = kNever;  // By then all of its run's ranks had started.
  bool up;
  bool calls_all = false;    // It has a communicator of the whole run.
  bool has_met_all = false;  // And all have joined that.
};

// Of the numbered processes with one name.
class Cohorts {
 public:
  explicit Cohorts(std::vector<const Rank*> ranks) : ranks_(std::move(ranks)) {
    std::ranges::stable_sort(ranks_, {}, &Rank::started);
    for (const Rank* rank : ranks_) {
      joined_.push_back(cohorts_.size());
      cohorts_.emplace_back(*rank);
    }
    JoinByCommunicator();
    JoinByStart();
  }

  std::vector<Cohort> Take() {
    std::erase_if(cohorts_, [](const Cohort& each) { return each.members.empty(); });
    std::ranges::stable_sort(cohorts_, std::greater(), [](const Cohort& each) {
      return std::tuple(each.up, each.up ? each.members.size() : 0, each.last_start);
    });
    return std::move(cohorts_);
  }

 private:
  std::size_t CohortOf(std::size_t place) {
    while (joined_[place] != place) place = joined_[place] = joined_[joined_[place]];
    return place;
  }

  void Join(std::size_t one, std::size_t other, bool share_a_communicator) {
    std::tie(one, other) = std::pair(CohortOf(one), CohortOf(other));
    if (one == other) return;
    if (share_a_communicator ? cohorts_[one].SharesANumberWith(cohorts_[other])
                             : !cohorts_[one].MayBeOneRunWith(cohorts_[other])) {
      return;
    }
    cohorts_[one].Absorb(cohorts_[other]);
    joined_[other] = one;
  }

  // Its id is random, and so proves that its members are of one run. But NCCL_COMM_ID makes it of
  // an address, and then the latest member is the nearest in time.
  void JoinByCommunicator() {
    std::map<std::string_view, std::size_t> latest_member;
    for (std::size_t place = 0; place < ranks_.size(); ++place) {
      if (!ranks_[place]->nccl) continue;
      for (const auto& row : ranks_[place]->nccl->members) {
        std::size_t& latest = latest_member.try_emplace(row->communicator, place).first->second;
        Join(std::exchange(latest, place), place, true);
      }
    }
  }

  // Those that lived at the same time first, and among them those that started closest together.
  // Another run's ranks may have started in between.
  void JoinByStart() {
    constexpr std::size_t kFarthest = 16;
    std::vector<std::tuple<bool, double, std::size_t, std::size_t>> pairs;
    for (std::size_t later = 1; later < ranks_.size(); ++later) {
      for (std::size_t apart = 1; apart <= std::min(later, kFarthest); ++apart) {
        if (CohortOf(later) == CohortOf(later - apart)) continue;
        const Rank& earlier = *ranks_[later - apart];
        const double start = ranks_[later]->started;
        const bool had_ended = !earlier.up && earlier.seen < start;
        pairs.emplace_back(had_ended, start - earlier.started, apart, later);
      }
    }
    std::ranges::sort(pairs);
    for (const auto& [had_ended, time, apart, later] : pairs) Join(later - apart, later, false);
  }

  std::vector<const Rank*> ranks_;
  std::vector<Cohort> cohorts_;      // One for each rank, until another has absorbed it.
  std::vector<std::size_t> joined_;  // Then that one.
};

}  // namespace

std::vector<RunVerdict> Attempts(const std::vector<Rank>& ranks) {
  struct Namesakes {
    std::vector<const Rank*> numbered;
    std::vector<const Rank*> others;  // Such as the process that has started the ranks.
  };
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, Namesakes> by_name;
  for (const Rank& rank : ranks) {
    Namesakes& all = by_name[{rank.workload, rank.run_id, rank.owner}];
    (NumberOf(rank).empty() ? all.others : all.numbered).push_back(&rank);
  }
  std::vector<RunVerdict> runs;
  for (auto& [name, all] : by_name) {
    const std::size_t first = runs.size();
    for (Cohort& cohort : Cohorts(std::move(all.numbered)).Take())
      runs.push_back({std::move(cohort.members)});
    if (runs.size() == first) runs.emplace_back();
    std::ranges::stable_sort(all.others, std::greater(), &Rank::up);
    std::ranges::copy(all.others, std::back_inserter(runs[first].members));
  }
  return runs;
}

}  // namespace cupti_exporter::analysis
