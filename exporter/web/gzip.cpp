#include "exporter/web/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <memory>
#include <sstream>
#include <stdexcept>

namespace cupti_exporter {

bool AcceptsGzip(std::string_view header) {
  std::string compact;
  for (const unsigned char c : header) {
    if (std::isspace(c) == 0) compact += static_cast<char>(std::tolower(c));
  }
  std::istringstream codings(compact);
  for (std::string coding; std::getline(codings, coding, ',');) {
    // Any weight but zero.
    if (coding == "gzip") return true;
    if (coding.starts_with("gzip;q=")) return coding.find_first_of("123456789") != coding.npos;
  }
  return false;
}

std::string Gzip(std::string_view text) {
  constexpr int kGzipWindow = MAX_WBITS + 16;
  constexpr int kMemoryLevel = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::runtime_error("cannot start gzip compression");
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, deflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(text.data());
  stream.avail_in = text.size();
  std::string compressed;
  std::array<char, 16384> chunk{};
  int status = Z_OK;
  while (status == Z_OK) {
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk.size();
    status = deflate(&stream, Z_FINISH);
    compressed.append(chunk.data(), chunk.size() - stream.avail_out);
  }
  if (status != Z_STREAM_END) throw std::runtime_error("gzip compression failed");
  return compressed;
}

}  // namespace cupti_exporter
