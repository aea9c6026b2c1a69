#include "exporter/doctor/python.h"

#include <unistd.h>

#include <system_error>

#include "exporter/doctor/apart.h"

namespace cupti_exporter {

std::vector<std::string> ImportFoldersOf(const std::string& python,
                                         std::chrono::nanoseconds patience) {
  return LinesOf(Apart(patience, [&]() -> std::string {
    execlp(python.c_str(), python.c_str(), "-c", "import sys; print('\\n'.join(sys.path))",
           nullptr);
    throw std::system_error(errno, std::generic_category(), "cannot be run");
  }));
}

}  // namespace cupti_exporter
