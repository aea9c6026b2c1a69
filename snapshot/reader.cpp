#include "snapshot/reader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <vector>

#include "snapshot/allowance.h"
#include "snapshot/descriptor.h"
#include "snapshot/layout.h"
#include "snapshot/normalise.h"

namespace cupti_exporter {
namespace {

constexpr int kOpenFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

}  // namespace

ReadResult ParseSnapshot(std::span<const std::uint8_t> bytes) {
  if (bytes.size() > kMaxSnapshotBytes) return {nullptr, Rejection::kTooLarge};
  constexpr std::size_t kHeaderBytes = 8;
  if (bytes.size() < kHeaderBytes) return {nullptr, Rejection::kCorrupt};
  if (!wire::SnapshotBufferHasIdentifier(bytes.data())) {
    const bool ours = bytes[4] == 'C' && bytes[5] == 'P' && bytes[6] == 'X';
    return {nullptr, ours ? Rejection::kUnknownFormat : Rejection::kCorrupt};
  }
  flatbuffers::Verifier verifier(bytes.data(), bytes.size());
  if (!wire::VerifySnapshotBuffer(verifier)) return {nullptr, Rejection::kCorrupt};
  const wire::Snapshot& flat = *wire::GetSnapshot(bytes.data());
  if (!FitsAllowance(flat)) return {nullptr, Rejection::kOverLimit};

  std::unique_ptr<wire::SnapshotT> snapshot(flat.UnPack());
  if (!NormaliseSnapshot(*snapshot)) return {nullptr, Rejection::kCorrupt};
  return {std::move(snapshot)};
}

ReadResult ReadSnapshot(int folder, const std::string& name) {
  const Descriptor file(openat(folder, name.c_str(), kOpenFlags));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) {
    return {nullptr, errno == ELOOP ? Rejection::kNotAFile : Rejection::kUnreadable};
  }
  if (!S_ISREG(status.st_mode)) return {nullptr, Rejection::kNotAFile};
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size > kMaxSnapshotBytes) return {nullptr, Rejection::kTooLarge};

  // A copy, not a mapping: the owner could change or truncate the file after it was verified.
  std::vector<std::uint8_t> bytes(size);
  const ssize_t length = read(file.get(), bytes.data(), size);
  if (length < 0) return {nullptr, Rejection::kUnreadable};
  return ParseSnapshot({bytes.data(), static_cast<std::size_t>(length)});
}

}  // namespace cupti_exporter
