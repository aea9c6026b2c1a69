// What the stand-in CUPTI's PM sampling hands to its host API.
#pragma once

#include <cstdint>

#include "tests/integration/standin/controls.h"

namespace standin {

inline constexpr std::uint64_t kSampleNanoseconds = 100'000'000;

struct PmSample {
  std::uint64_t start;
  std::uint64_t end;
  Usage usage;
};

// A counter data image is this, and then its samples.
struct ImageHeader {
  std::size_t count;
};

inline const PmSample* SampleIn(const std::uint8_t* image, std::size_t index) {
  const auto* header = reinterpret_cast<const ImageHeader*>(image);
  return index < header->count ? reinterpret_cast<const PmSample*>(header + 1) + index : nullptr;
}

// The images of availability and of configuration are one byte each.
enum Availability : std::uint8_t { kWithoutNvlink, kWithNvlink };
using PassCount = std::uint8_t;

}  // namespace standin
