#pragma once

#include <optional>
#include <string>

#include "snapshot/clock.h"

namespace cupti_exporter {

// Chooses one sampler for a device among all processes that share the folder. One thread calls it.
//
// The sampler keeps a lease in its user's subfolder: a symbolic link whose text is
// "<process_id> <1 for a node's sampler, else 0> <since> <until>", in nanoseconds of the wall
// clock. A link is replaced and read in one step each, and cannot block a reader. A lease ends with
// its writer's lock, or else when it runs out, as that of a stopped process does. Root's node
// sampler comes first, then any node sampler, and then whoever has held on longest.
class Election {
 public:
  static constexpr Nanos kLongestLease = 10 * kSecond;

  Election(std::string directory, const std::string& device_key, std::string process_id,
           bool for_node);

  // Takes or renews the lease until `now + length`, unless another has a better claim. Returns
  // whether this process is the sampler. Throws std::system_error if it cannot write.
  bool Stand(Nanos now, Nanos length);

  void Resign();

 private:
  bool Outranked(int top, Nanos now) const;

  const std::string directory_;
  const std::string link_;
  const std::string process_id_;
  const bool for_node_;
  std::optional<Nanos> since_;
  Nanos until_ = 0;
};

}  // namespace cupti_exporter
