#include "device/supervised_source.h"

#include <algorithm>

namespace cupti_exporter {

template <typename Action>
void SupervisedSource::Attempt(Nanos now, Action action) {
  bool lasting = false;
  try {
    action();
    return;
  } catch (const Unavailable& cause) {
    status_ = {"unavailable", cause.reason, cause.what()};
    lasting = cause.outlook == Unavailable::Outlook::kLasting;
  } catch (const BadSample& cause) {
    status_ = {"failed", cause.reason, cause.what()};
  } catch (const std::exception& cause) {
    status_ = {"failed", "error", cause.what()};
  }
  if (is_open() && now - opened_at_ >= kRecovery) wait_ = kFirstWait;
  source_.reset();
  latest_.clear();
  retry_at_ = lasting ? kNever : now + wait_;
  wait_ = std::min(2 * wait_, kLongestWait);
}

bool SupervisedSource::Open(Nanos now) {
  if (is_open() || now < retry_at_) return is_open();
  opened_at_ = now;
  Attempt(now, [&] {
    source_ = open_();
    status_ = {"active", "", ""};
    if (const std::optional<Unavailable> lack = source_->shortfall()) {
      status_ = {"active", lack->reason, lack->what()};
    }
  });
  return is_open();
}

void SupervisedSource::Sample(Nanos now, Readings& totals) {
  if (!is_open()) return;
  Attempt(now, [&] {
    std::optional<Readings> sample = source_->Read();
    if (!sample) {
      if (now - sampled_at_ > kLongestSilence) latest_.clear();
      return;
    }
    sampled_at_ = now;
    latest_ = *std::move(sample);
    for (const auto& [key, reading] : latest_) {
      // Only these, or every pid that ever held memory would leave an entry.
      if (reading.total > 0) totals[key].total += reading.total;
    }
  });
  if (!is_open()) totals[{wire::Quantity::dropped_samples, name_, status_.reason}].total += 1;
}

void SupervisedSource::Close(const char* state, const char* reason) {
  source_.reset();
  latest_.clear();
  status_ = {state, reason, ""};
  retry_at_ = 0;
  wait_ = kFirstWait;
}

}  // namespace cupti_exporter
