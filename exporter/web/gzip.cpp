#include "exporter/web/gzip.h"

#include <array>
#include <cctype>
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

GzipWriter::GzipWriter() {
  constexpr int kGzipWindow = MAX_WBITS + 16;
  constexpr int kMemoryLevel = 8;
  if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::runtime_error("cannot start gzip compression");
  }
}

std::string GzipWriter::Finish() {
  Deflate("", Z_FINISH);
  return std::move(compressed_);
}

void GzipWriter::Deflate(std::string_view text, int flush) {
  stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(text.data()));
  stream_.avail_in = text.size();
  std::array<char, 16384> chunk{};
  do {
    stream_.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream_.avail_out = chunk.size();
    if (deflate(&stream_, flush) == Z_STREAM_ERROR)
      throw std::runtime_error("gzip compression failed");
    compressed_.append(chunk.data(), chunk.size() - stream_.avail_out);
  } while (stream_.avail_out == 0);
}

}  // namespace cupti_exporter
