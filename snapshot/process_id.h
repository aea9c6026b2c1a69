#pragma once

#include <sys/random.h>

#include <array>
#include <cstdio>
#include <string>

#include "snapshot/clock.h"

namespace cupti_exporter {

inline std::string RandomProcessId() {
  auto bits = static_cast<std::uint32_t>(WallNow());
  if (std::uint32_t random = 0; getrandom(&random, sizeof random, GRND_NONBLOCK) > 0) bits = random;
  std::array<char, 9> text{};
  snprintf(text.data(), text.size(), "%08x", bits);
  return text.data();
}

}  // namespace cupti_exporter
