#include "client/cli/batch/batch_record.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "base/fail.h"
#include "base/text.h"
#include "store/store.h"

namespace restride::cli {
namespace {

// A run's file is this heading and a version, then lines of recipe, stamp and name between tabs.
constexpr std::string_view kRecordHeading = "restride batch record ";
constexpr std::string_view kRecordVersion = "1";

/// "BYTES@NANOSECONDS". A folder has the total size and the latest time of its files.
std::string stamp_of(const std::string& path) {
  const auto files = local_store();
  FileStatus whole = files->status(path);
  if (whole.kind == FileStatus::Kind::kFolder) {
    whole = {};
    for (const auto& entry : std::filesystem::recursive_directory_iterator(path)) {
      const FileStatus part = files->status(entry.path());
      if (part.kind != FileStatus::Kind::kFile) continue;
      whole.size += part.size;
      whole.modified_ns = std::max(whole.modified_ns, part.modified_ns);
    }
  }
  return fmt::format("{}@{}", whole.size, whole.modified_ns);
}

}  // namespace

std::string recipe_of(const Invocation& invocation, const StackInfo& stack,
                      std::span<const StackInfo> references) {
  std::string text = stack.version;
  for (const StackInfo& reference : references) text += '\0' + reference.version;
  for (const auto& [flag, values] : invocation.result_flags) {
    for (const std::string& value : values) text += fmt::format("{0}{1}{0}{2}", '\0', flag, value);
  }
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

BatchRecord::BatchRecord(std::string folder, bool sync)
    : folder_(std::move(folder)), record_folder_(folder_ + "/.restride-batch"), sync_(sync) {}

void BatchRecord::load() {
  const auto files = local_store();
  if (files->status(record_folder_).kind != FileStatus::Kind::kFolder) return;
  for (const std::string& name : files->list(record_folder_)) {
    if (name.starts_with("run-")) load_run(record_folder_ + "/" + name);
  }
}

void BatchRecord::load_run(const std::string& path) {
  std::ifstream file(path);
  if (!file) fail_errno("read", path);
  // A line that reaches the end of the file has no newline: a crash cut it short.
  std::string line;
  if (!std::getline(file, line).good() || !line.starts_with(kRecordHeading)) return;
  if (line.substr(kRecordHeading.size()) != kRecordVersion) {
    fail(ErrorCode::kUnsupported, "{} was written by a later release of restride", path);
  }
  while (std::getline(file, line).good()) {
    const std::size_t first = line.find('\t');
    const std::size_t last = line.rfind('\t');
    if (first == last) continue;
    entries_.emplace(line.substr(last + 1),
                     Entry{line.substr(0, first), line.substr(first + 1, last - first - 1)});
  }
}

BatchRecord::State BatchRecord::state_of(const std::string& name, const std::string& recipe) const {
  const auto [first, end] = entries_.equal_range(printable(name));
  if (first == end) return State::kUnknown;
  const std::string stamp = stamp_of(folder_ + "/" + name);
  State state = State::kStale;
  for (auto entry = first; entry != end; ++entry) {
    if (entry->second.stamp != stamp) continue;
    // A coarse clock can give two outputs one stamp, and then either may be the one in place.
    if (entry->second.recipe != recipe) return State::kStale;
    state = State::kUpToDate;
  }
  return state;
}

void BatchRecord::add(const std::string& name, const std::string& recipe,
                      const std::string& staged_path) {
  append(fmt::format("{}\t{}\t{}\n", recipe, stamp_of(staged_path), printable(name)));
  if (sync_ && ::fdatasync(file_.number()) != 0) fail_errno("flush", file_.name());
}

void BatchRecord::append(const std::string& line) {
  const std::scoped_lock lock(mutex_);
  if (file_.number() < 0) {
    std::error_code reported_by_open;
    std::filesystem::create_directory(record_folder_, reported_by_open);
    std::random_device random;
    file_ = Descriptor::open(fmt::format("{}/run-{:08x}{:08x}", record_folder_, random(), random()),
                             O_WRONLY | O_CREAT | O_EXCL);
  }
  const std::string text =
      size_ > 0 ? line : fmt::format("{}{}\n{}", kRecordHeading, kRecordVersion, line);
  file_.write_at(size_, std::as_bytes(std::span(text)));
  size_ += std::ssize(text);
}

}  // namespace restride::cli
