#include "snapshot/mode_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "snapshot/descriptor.h"

namespace cupti_exporter {

ModeLimit ReadModeFile(const std::string& path) {
  const auto unreadable = [&](const std::string& cause) {
    return ModeLimit{Mode::kExact, path + ": " + cause};
  };
  // Opening a device may do something, and a FIFO has nothing to say.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) return {};
    return unreadable(std::generic_category().message(errno));
  }
  if (!S_ISREG(status.st_mode)) return unreadable("expected a plain file");
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  std::array<char, 256> bytes{};
  const ssize_t length = file ? read(file.get(), bytes.data(), bytes.size()) : -1;
  if (length < 0 && errno == ENOENT) return {};  // It has just been replaced or removed.
  if (length < 0) return unreadable(std::generic_category().message(errno));

  // Whoever writes it is in a hurry, so quotes, capitals and a byte order mark are all fine.
  constexpr std::string_view kPadding = " \t\r\n\"'\xEF\xBB\xBF";
  std::string word(bytes.data(), length);
  word.erase(word.find_last_not_of(kPadding) + 1);
  word.erase(0, word.find_first_not_of(kPadding));
  for (char& letter : word) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  if (word.empty()) return {};
  try {
    return {ParseMode(word), ""};
  } catch (const BadValue& error) {
    return unreadable(error.what());
  }
}

}  // namespace cupti_exporter
