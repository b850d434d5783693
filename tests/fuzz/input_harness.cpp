#include "tests/fuzz/input_harness.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "base/box.h"
#include "base/fail.h"
#include "formats/open_input.h"
#include "tests/fuzz/require.h"

namespace restride {
namespace {

constexpr std::int64_t kMostBytes = 1 << 18;

class MemoryFile final : public File {
 public:
  explicit MemoryFile(std::string_view content) : content_(content) {}

  FileStatus status() const override { return {FileStatus::Kind::kFile, std::ssize(content_)}; }
  void read_at(std::int64_t offset, std::span<std::byte> bytes) const override {
    require(offset >= 0 && offset + std::ssize(bytes) <= std::ssize(content_),
            "a reader stays inside its file");
    std::ranges::copy(std::as_bytes(std::span(content_).subspan(offset, bytes.size())),
                      bytes.begin());
  }

 private:
  std::string_view content_;
};

class MemoryStore final : public Store {
 public:
  FileStatus status(const std::string& path) const override {
    return contents.contains(path) ? open(path)->status() : FileStatus{};
  }
  std::shared_ptr<const File> open(const std::string& path) const override {
    if (!contents.contains(path)) fail(ErrorCode::kNotFound, "there is no {}", path);
    return std::make_shared<MemoryFile>(contents.at(path));
  }
  std::vector<std::string> list(const std::string& /*folder*/) const override {
    std::vector<std::string> names;
    for (const auto& [name, content] : contents) names.push_back(name);
    return names;
  }

  std::map<std::string, std::string_view> contents;
};

void read_segment(const Source& source, const Segment& segment) {
  const std::int64_t element_size = size_of(source.info().dtype);
  const std::int64_t decoded = segment.rows * segment.columns * element_size;
  const bool plain = segment.is_plain(element_size);
  require(plain || (segment.byte_count <= source.storage().max_encoded_bytes &&
                    decoded <= source.storage().max_decoded_bytes),
          "a segment fits the sizes of its storage");
  if (decoded > kMostBytes) return;
  std::vector<std::byte> stored(segment.byte_count);
  source.read(segment.file, segment.offset, stored);
  std::vector<std::byte> pixels(decoded);
  if (!plain) source.decode(segment, stored, pixels);
}

void read_series(const Source& source) {
  const Storage& storage = source.storage();
  std::vector<std::int64_t> shape = source.info().shape;
  require(shape.size() == source.info().axes.size() && shape.size() <= kMaxRank, "axes are named");
  if (storage.column_major) std::reverse(shape.begin() + storage.outer_axes, shape.end());
  if (volume(shape) == 0) return;
  const std::int64_t columns = volume(std::span(shape).last(storage.column_axes));
  shape.resize(shape.size() - storage.column_axes);
  const std::int64_t rows = shape.empty() ? 1 : shape.back();
  const Window window{.rows = std::min<std::int64_t>(rows, 256),
                      .columns = std::min<std::int64_t>(columns, 256)};
  for (const std::int64_t plane : {std::int64_t{0}, volume(shape) / rows - 1}) {
    std::vector<Segment> segments;
    source.list_segments(plane, window, segments);
    require(std::ranges::is_sorted(segments, {}, &Segment::first_row), "rows ascend");
    std::int64_t covered = 0;
    for (const Segment& segment : segments) {
      covered += std::min(segment.rows, window.rows - segment.first_row) *
                 std::min(segment.columns, window.columns - segment.first_column);
      read_segment(source, segment);
    }
    require(covered == window.rows * window.columns, "segments cover the window once");
  }
}

}  // namespace

void fuzz_input(std::span<const std::uint8_t> data, std::string_view extension) {
  constexpr std::string_view kSeparator = "\n=====\n";
  if (data.size() < 2) return;
  const auto files = std::make_shared<MemoryStore>();
  std::vector<std::string> inputs;
  for (std::string_view rest(reinterpret_cast<const char*>(data.data()) + 1, data.size() - 1);
       !rest.empty() && inputs.size() < 8;) {
    const std::string_view content = rest.substr(0, rest.find(kSeparator));
    rest.remove_prefix(std::min(content.size() + kSeparator.size(), rest.size()));
    inputs.push_back(
        fmt::format("f{}{}", inputs.size(), content.starts_with('<') ? ".ome" : extension));
    files->contents[inputs.back()] = content;
  }
  if ((data[0] & 2) != 0) inputs.resize(1);
  const ReadOptions options{.salvage = (data[0] & 1) != 0, .join = "\0TZC"[data[0] >> 2 & 3]};
  try {
    const auto dataset = open_input(files, inputs, options);
    for (const ItemRef& item : dataset->items) {
      require(item.series < std::ssize(dataset->series), "an item has a series");
    }
    for (std::size_t series = 0; series < std::min<std::size_t>(dataset->series.size(), 4);
         ++series) {
      read_series(*dataset->series[series]);
    }
  } catch (const Error& error) {
    require(error.code() != ErrorCode::kInternal, "bad input is not an internal error");
  }
}

}  // namespace restride
