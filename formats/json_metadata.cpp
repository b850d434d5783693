#include "formats/json_metadata.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <vector>

#include "base/dtype.h"
#include "base/text.h"

namespace restride {
namespace {

using Json = nlohmann::json;

std::string dump_json(const Json& document, int indent) {
  return document.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json pixel_sizes_json(const ArrayInfo& array) {
  Json sizes = Json::object();
  for (const PixelSize& pixel : array.pixel_sizes) {
    sizes[std::string{pixel.axis}] = {{"size", pixel.size}, {"unit", printable(pixel.unit)}};
  }
  return sizes;
}

/// The fields that plain Zarr and TIFF share. Origins and channels appear only if there are any.
Json metadata_json(const ArrayInfo& array) {
  Json fields{{"pixel_sizes", pixel_sizes_json(array)}};
  for (const auto& [axis, position] : array.origins)
    fields["origins"][std::string{axis}] = position;
  for (const auto& [name, color] : array.channels) {
    fields["channels"].push_back({{"name", name}, {"color", color}});
  }
  return fields;
}

/// Viewers need a colour and a window for every channel.
Json omero_json(const ArrayInfo& array) {
  constexpr std::array kColors{"0000FF", "00FF00", "FF0000", "FF00FF", "00FFFF", "FFFF00"};
  const int bits = static_cast<int>(8 * size_of(array.dtype));
  const double lowest = kind_of(array.dtype) == 'i' ? -std::ldexp(1, bits - 1) : 0;
  const double highest = is_float(array.dtype) ? 1 : lowest + std::ldexp(1, bits) - 1;
  Json channels = Json::array();
  for (const auto& [name, color] : array.channels) {
    const char* const fallback =
        array.channels.size() == 1 ? "FFFFFF" : kColors[channels.size() % kColors.size()];
    Json& channel = channels.emplace_back(
        Json{{"color", color.empty() ? fallback : color},
             {"active", true},
             {"window", {{"min", lowest}, {"max", highest}, {"start", lowest}, {"end", highest}}}});
    if (!name.empty()) channel["label"] = name;
  }
  return {{"channels", channels}};
}

std::string ome_name(char axis) { return {static_cast<char>(axis - 'A' + 'a')}; }

Json dims_json(const Dims& dims) { return std::vector(dims.begin(), dims.end()); }

Json configured(const char* name, Json configuration) {
  return {{"name", name}, {"configuration", std::move(configuration)}};
}

}  // namespace

std::string tiff_description(const ArrayInfo& array) {
  return dump_json(
      {{"shape", array.shape}, {"axes", array.axes}, {"restride", metadata_json(array)}}, -1);
}

std::string zarr_array_json(const ArrayInfo& array, const Dims& chunk, const Dims& shard,
                            const ChunkEncoding& stored, bool is_ome) {
  const Json little_endian = configured("bytes", {{"endian", "little"}});
  Json codecs = Json::array({little_endian});
  if (stored.encoding.codec == Codec::kZstd) {
    codecs.push_back(configured("zstd", {{"level", stored.level}, {"checksum", false}}));
  } else if (stored.encoding.codec == Codec::kGzip) {
    codecs.push_back(configured("gzip", {{"level", stored.level}}));
  }
  if (!shard.empty()) {
    const Json index_codecs = Json::array({little_endian, {{"name", "crc32c"}}});
    codecs = Json::array({configured("sharding_indexed", {{"chunk_shape", dims_json(chunk)},
                                                          {"codecs", codecs},
                                                          {"index_codecs", index_codecs},
                                                          {"index_location", "end"}})});
  }
  Json attributes = metadata_json(array);
  attributes["axes"] = array.axes;
  std::vector<std::string> names;
  for (const char axis : array.axes) names.push_back(is_ome ? ome_name(axis) : std::string{axis});
  return dump_json({{"zarr_format", 3},
                    {"node_type", "array"},
                    {"shape", array.shape},
                    {"data_type", name_of(array.dtype)},
                    {"chunk_grid", configured("regular", {{"chunk_shape", dims_json(shard)}})},
                    {"chunk_key_encoding", configured("default", {{"separator", "/"}})},
                    {"fill_value", 0},
                    {"codecs", codecs},
                    {"dimension_names", names},
                    {"attributes", attributes}},
                   2);
}

std::string ome_group_json(const ArrayInfo& array, const std::string& level_path) {
  Json axes = Json::array();
  std::vector<double> scale;
  std::vector<double> translation;
  for (const char letter : array.axes) {
    Json axis{{"name", ome_name(letter)}};
    if (letter == 'T') axis["type"] = "time";
    if (letter == 'C' || letter == 'S') axis["type"] = "channel";
    if (letter == 'Z' || letter == 'Y' || letter == 'X') axis["type"] = "space";
    const auto pixel = std::ranges::find(array.pixel_sizes, letter, &PixelSize::axis);
    const bool known = pixel != array.pixel_sizes.end();
    if (known && !pixel->unit.empty()) axis["unit"] = printable(pixel->unit);
    scale.push_back(known ? pixel->size : 1);
    const auto origin = std::ranges::find(array.origins, letter, &Origin::axis);
    translation.push_back(origin == array.origins.end() ? 0 : origin->position);
    axes.push_back(std::move(axis));
  }
  Json transforms = Json::array({{{"type", "scale"}, {"scale", scale}}});
  if (!array.origins.empty()) {
    transforms.push_back({{"type", "translation"}, {"translation", translation}});
  }
  const Json level{{"path", level_path}, {"coordinateTransformations", transforms}};
  const Json image{{"axes", axes}, {"datasets", Json::array({level})}};
  Json ome{{"version", "0.5"}, {"multiscales", Json::array({image})}};
  // Samples are a channel axis here, which the array's one channel does not describe.
  if (!array.channels.empty() && array.axes.find('S') == std::string::npos) {
    ome["omero"] = omero_json(array);
  }
  return dump_json({{"zarr_format", 3}, {"node_type", "group"}, {"attributes", {{"ome", ome}}}}, 2);
}

}  // namespace restride
