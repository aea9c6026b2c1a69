#pragma once

#include <string>
#include <string_view>

namespace cupti_exporter {

// Whether an Accept-Encoding header allows gzip.
bool AcceptsGzip(std::string_view header);

std::string Gzip(std::string_view text);

}  // namespace cupti_exporter
