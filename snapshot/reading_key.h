#pragma once

#include <string>

#include "snapshot/snapshot_generated.h"

namespace cupti_exporter {

// Tells a device's readings apart. snapshot.fbs says what each quantity has.
struct ReadingKey {
  wire::Quantity quantity;
  std::string label{};
  std::string detail{};
  auto operator<=>(const ReadingKey&) const = default;
};

}  // namespace cupti_exporter
