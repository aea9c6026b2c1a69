#pragma once

#include <zlib.h>

#include <string>
#include <string_view>

namespace cupti_exporter {

// Whether an Accept-Encoding header allows gzip.
bool AcceptsGzip(std::string_view header);

class GzipWriter {
 public:
  GzipWriter();
  GzipWriter(const GzipWriter&) = delete;
  GzipWriter& operator=(const GzipWriter&) = delete;
  ~GzipWriter() { deflateEnd(&stream_); }

  void Write(std::string_view text) { Deflate(text, Z_NO_FLUSH); }

  // Returns the whole compressed stream. Nothing may be written after it.
  std::string Finish();

 private:
  void Deflate(std::string_view text, int flush);

  z_stream stream_{};
  std::string compressed_;
};

}  // namespace cupti_exporter
