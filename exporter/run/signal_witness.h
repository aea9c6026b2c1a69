#pragma once

#include <csignal>

#include "exporter/run/companion.h"

namespace cupti_exporter {

// Tells a signal sent to `run` alone from one sent to its whole process group or cgroup, which the
// job has had already. Nothing in the signal itself does, so this is an idle process in the same
// group, which gets only the second kind.
class SignalWitness : public Companion {
 public:
  SignalWitness();

  bool AlsoReceived(const siginfo_t& signal);
};

}  // namespace cupti_exporter
