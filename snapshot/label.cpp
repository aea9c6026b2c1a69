#include "snapshot/label.h"

#include <array>
#include <bit>
#include <cstdint>

#include "snapshot/layout.h"

namespace cupti_exporter {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

// The length of the character that starts `text`, or 0 if it is broken or a control.
std::size_t CharacterLength(std::string_view text) {
  const auto lead = static_cast<std::uint8_t>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;

  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  std::uint32_t code = lead & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3F);
  }
  // Below these a sequence is overlong or, at two bytes, a C1 control.
  constexpr std::array<std::uint32_t, 5> kLowest = {0, 0, 0xA0, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= kLowest[length] && code <= 0x10FFFF && !surrogate ? length : 0;
}

std::string_view TakeLabelCharacter(std::string_view& text) {
  const std::size_t length = CharacterLength(text);
  const std::string_view character = length > 0 ? text.substr(0, length) : kReplacement;
  text.remove_prefix(length > 0 ? length : 1);
  return character;
}

bool ControlsLayout(std::string_view character) {
  if (character.front() != '\xE2') return false;
  const std::string_view rest = character.substr(1);
  const bool separates_or_embeds = rest >= "\x80\xA8" && rest <= "\x80\xAE";  // U+2028 to U+202E
  const bool isolates = rest >= "\x81\xA6" && rest <= "\x81\xA9";             // U+2066 to U+2069
  return separates_or_embeds || isolates;
}

}  // namespace

std::string ToLabel(std::string_view text) {
  std::string label;
  while (!text.empty()) {
    const std::string_view character = TakeLabelCharacter(text);
    if (label.size() + character.size() > kMaxLabelBytes) break;
    label += character;
  }
  return label;
}

std::string_view TakePrintable(std::string_view& text) {
  const std::string_view character = TakeLabelCharacter(text);
  return ControlsLayout(character) ? kReplacement : character;
}

std::string ToPrintable(std::string_view text) {
  std::string line;
  while (!text.empty()) line += TakePrintable(text);
  return line;
}

}  // namespace cupti_exporter
