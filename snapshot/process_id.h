#pragma once

#include <sys/random.h>

#include <array>
#include <cstdio>
#include <string>
#include <string_view>

#include "snapshot/clock.h"

namespace cupti_exporter {

inline std::uint32_t RandomBits() {
  std::uint32_t random = 0;
  if (getrandom(&random, sizeof random, GRND_NONBLOCK) > 0) return random;
  return static_cast<std::uint32_t>(WallNow());
}

inline bool IsProcessId(std::string_view text) {
  return text.size() == 8 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

inline std::string RandomProcessId() {
  std::array<char, 9> text{};
  snprintf(text.data(), text.size(), "%08x", RandomBits());
  return text.data();
}

}  // namespace cupti_exporter
