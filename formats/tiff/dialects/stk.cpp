// MetaMorph STK: one directory, planes back to back, and a private tag with one record per plane.

#include "base/fail.h"
#include "formats/tiff/dialects/header.h"

namespace restride::tiff {
namespace {

/// A record is a Z distance as a fraction, then the day and millisecond of creation and of change.
constexpr std::int64_t kPlaneRecordSize = 24;

char plane_axis(Reader& reader, const Entry& planes) {
  reader.require(planes.position, planes.count * kPlaneRecordSize, "plane records");
  bool all_moved = true;
  bool all_later = true;
  for (std::int64_t plane = 0; plane < planes.count; ++plane) {
    const std::int64_t record = planes.position + plane * kPlaneRecordSize;
    all_moved &= reader.fraction_at(record) != 0;
    all_later &= plane == 0 || reader.number_at(record + 12, 4) !=
                                   reader.number_at(record + 12 - kPlaneRecordSize, 4);
  }
  return all_moved ? 'Z' : all_later ? 'T' : 'I';
}

/// The settings are pairs of an id and a value, which for most is an offset. Gives 0 when absent.
std::int64_t stk_setting(Reader& reader, const Entry& settings, std::int64_t id) {
  for (std::int64_t at = settings.position;
       at < settings.position + 8 * settings.count && at + 8 <= reader.size(); at += 8) {
    if (reader.number_at(at, 4) == id) return reader.number_at(at + 4, 4);
  }
  return 0;
}

/// The text that follows its length. Empty if that is outside the file.
std::string counted_text(Reader& reader, std::int64_t at, std::int64_t length_bytes) {
  if (at < 8 || at + length_bytes > reader.size()) return {};
  const std::int64_t start = at + length_bytes;
  const std::string text = reader.text_at(
      start,
      std::min<std::int64_t>({reader.number_at(at, length_bytes), 255, reader.size() - start}));
  return text.substr(0, text.find('\0'));
}

/// A property is its name, flags, a type and a value. One names the illumination.
std::vector<Channel> read_illumination(ScannedFile& file) {
  constexpr std::int64_t kPlaneProperty = 49;
  constexpr std::string_view kName = "_IllumSetting_";
  constexpr std::int64_t kMostSettings = 1024;
  Reader& reader = file.reader;
  const Entry* settings = file.first.find(Tag::kStkSettings);
  for (std::int64_t at = 0; settings != nullptr && at < std::min(settings->count, kMostSettings);
       ++at) {
    const std::int64_t pair = settings->position + 8 * at;
    if (pair + 8 > reader.size() || reader.number_at(pair, 4) != kPlaneProperty) continue;
    const std::int64_t property = reader.number_at(pair + 4, 4) + 4;
    if (counted_text(reader, property, 1) != kName) continue;
    std::string name = header_text(counted_text(reader, property + std::ssize(kName) + 6, 1));
    if (!name.empty()) return {{std::move(name)}};
  }
  return {};
}

/// Seconds between planes that are evenly spaced in time.
double plane_interval(Reader& reader, const Entry& planes) {
  constexpr std::int64_t kMillisecondsPerDay = 86'400'000;
  std::vector<double> times;
  for (std::int64_t plane = 0; plane < planes.count; ++plane) {
    const std::int64_t record = planes.position + plane * kPlaneRecordSize;
    times.push_back(static_cast<double>(reader.number_at(record + 8, 4) * kMillisecondsPerDay +
                                        reader.number_at(record + 12, 4)));
  }
  return even_step(times) / 1000;
}

void read_calibration(ScannedFile& file, const Entry* planes, std::vector<PixelSize>& sizes) {
  constexpr std::int64_t kIsCalibrated = 3;
  constexpr std::int64_t kXCalibration = 4;
  constexpr std::int64_t kYCalibration = 5;
  constexpr std::int64_t kUnit = 6;
  Reader& reader = file.reader;
  const Entry* settings = file.first.find(Tag::kStkSettings);
  if (settings == nullptr || stk_setting(reader, *settings, kIsCalibrated) == 0) return;
  const auto offset_of = [&](std::int64_t id) {
    const std::int64_t offset = stk_setting(reader, *settings, id);
    return offset >= 8 && offset + 8 <= reader.size() ? offset : 0;
  };
  const std::string unit = counted_text(reader, offset_of(kUnit), 4);
  if (const auto at = offset_of(kXCalibration))
    set_pixel_size(sizes, 'X', reader.fraction_at(at), unit);
  if (const auto at = offset_of(kYCalibration))
    set_pixel_size(sizes, 'Y', reader.fraction_at(at), unit);
  if (planes != nullptr) set_pixel_size(sizes, 'Z', reader.fraction_at(planes->position), unit);
}

}  // namespace

std::optional<FileStack> read_stk(Context& context, ScannedFile& file) {
  const Entry* planes = file.first.find(Tag::kStkPlanes);
  if (planes == nullptr) {
    // MetaMorph's plain TIFFs have the settings alone.
    if (file.first.find(Tag::kStkSettings) == nullptr || file.damaged) return std::nullopt;
    FileStack stack = plain_stack(file, "stk");
    read_calibration(file, nullptr, stack.pixel_sizes);
    if (file.frames.size() == 1) stack.channels = read_illumination(file);
    return stack;
  }
  const bool one_directory = file.page_count == 1 && planes->count > 1;
  if (one_directory && context.index.page(file.frames[0]).table != Page::Table::kContiguous) {
    fail(ErrorCode::kUnsupported,
         "{} is an STK file of {} planes with compression or scattered strips, which restride does "
         "not read",
         file.path(), planes->count);
  }
  add_undeclared_frames(context, file, planes->count);
  FileStack stack = plain_stack(file, "stk");
  if (file.damaged) return stack;
  const char axis = plane_axis(file.reader, *planes);
  read_calibration(file, planes, stack.pixel_sizes);
  if (axis == 'T')
    set_pixel_size(stack.pixel_sizes, 'T', plane_interval(file.reader, *planes), "s");
  stack.channels = read_illumination(file);
  label_frames(context, file, stack, {axis}, {planes->count});
  return stack;
}

}  // namespace restride::tiff
