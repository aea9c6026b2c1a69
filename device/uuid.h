#pragma once

#include <span>
#include <string>
#include <string_view>

namespace cupti_exporter {

// The driver's 16 bytes as nvidia-smi prints them after "GPU-" or "MIG-".
inline std::string FormatUuid(std::span<const char, 16> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (at == 4 || at == 6 || at == 8 || at == 10) text += '-';
    text += kDigits[bytes[at] >> 4 & 15];
    text += kDigits[bytes[at] & 15];
  }
  return text;
}

}  // namespace cupti_exporter
