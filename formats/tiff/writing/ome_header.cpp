#include "formats/tiff/writing/ome_header.h"

#include <fmt/format.h>
#include <tiff.h>

#include <algorithm>
#include <array>
#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "array/units.h"
#include "base/dtype.h"
#include "base/literal.h"
#include "base/text.h"
#include "formats/naming/name_text.h"
#include "formats/tiff/writing/hyperstack.h"

namespace restride {
namespace {

constexpr const char* kOmeSchema = "http://www.openmicroscopy.org/Schemas/OME/2016-06";

/// Empty if OME lacks it.
std::string ome_type(DType dtype) {
  if (dtype == DType::kFloat32) return "float";
  if (dtype == DType::kFloat64) return "double";
  return is_float(dtype) || size_of(dtype) > 4 ? "" : std::string(name_of(dtype));
}

/// Empty if OME has no such unit for this axis.
std::string_view ome_unit(char axis, std::string_view unit) {
  std::string_view symbols = axis == 'T' ? "s ms \u00b5s ns ps fs min h d"
                                         : "\u00b5m nm pm fm \u00c5 mm cm dm m km in ft pixel";
  while (!symbols.empty()) {
    const std::string_view symbol = take_until(symbols, ' ');
    if (spell_out_unit(symbol) == unit) return symbol;
  }
  return {};
}

/// XML cannot hold most control characters, even as references.
std::string xml_text(const std::string& text) {
  std::string held;
  for (const wchar_t point : code_points(text)) {
    const bool is_noncharacter = point == 0xfffe || point == 0xffff;
    const std::string letter = pugi::as_utf8(std::wstring{is_noncharacter ? L'\xfffd' : point});
    held +=
        point < ' ' && point != '\t' && point != '\n' && point != '\r' ? printable(letter) : letter;
  }
  return held;
}

template <typename Value>
void set(pugi::xml_node node, const std::string& name, const Value& value) {
  node.append_attribute(name.c_str()) = fmt::to_string(value).c_str();
}

/// Rows and columns count from 0, and each well lists its images.
void add_plate(pugi::xml_node root, std::span<const Image> images) {
  std::map<std::pair<std::int64_t, std::int64_t>, std::vector<std::size_t>> wells;
  for (std::size_t number = 0; number < images.size(); ++number) {
    if (const auto well = naming::to_well(images[number].well)) {
      // OME's first column is labelled 1. The images' names still give the wells.
      if (well->column == 0) return;
      wells[{well->row - 1, well->column - 1}].push_back(number);
    }
  }
  if (wells.empty()) return;
  pugi::xml_node plate = root.append_child("Plate");
  set(plate, "ID", "Plate:0");
  set(plate, "RowNamingConvention", "letter");
  set(plate, "ColumnNamingConvention", "number");
  std::int64_t columns = 0;
  int well_number = 0;
  for (const auto& [place, fields] : wells) {
    columns = std::max(columns, place.second + 1);
    pugi::xml_node well = plate.append_child("Well");
    set(well, "ID", fmt::format("Well:{}", well_number++));
    set(well, "Row", place.first);
    set(well, "Column", place.second);
    for (const std::size_t image : fields) {
      pugi::xml_node sample = well.append_child("WellSample");
      set(sample, "ID", fmt::format("WellSample:{}", image));
      set(sample, "Index", image);
      set(sample.append_child("ImageRef"), "ID", fmt::format("Image:{}", image));
    }
  }
  set(plate, "Rows", wells.rbegin()->first.first + 1);
  set(plate, "Columns", columns);
}

void add_channel(pugi::xml_node pixels, const std::string& id, const Channel& known,
                 std::int64_t samples) {
  const pugi::xml_node channel = pixels.append_child("Channel");
  set(channel, "ID", id);
  if (!known.name.empty()) set(channel, "Name", xml_text(known.name));
  set(channel, "SamplesPerPixel", samples);
  if (known.color.size() == 6) {
    const std::uint64_t rgb = std::strtoul(known.color.c_str(), nullptr, 16);
    set(channel, "Color", static_cast<std::int32_t>(rgb << 8 | 0xff));
  }
}

/// The first plane's place and the steps give every other's.
void add_scales(pugi::xml_node pixels, const Hyperstack& stack) {
  pugi::xml_node plane;
  for (const char axis : {'X', 'Y', 'Z', 'T'}) {
    const PixelSize* pixel = stack.pixel(axis);
    if (pixel == nullptr || ome_unit(axis, pixel->unit).empty()) continue;
    const auto set_measure = [&](pugi::xml_node node, const std::string& name, double value) {
      set(node, name, value);
      set(node, name + "Unit", ome_unit(axis, pixel->unit));
    };
    set_measure(pixels, axis == 'T' ? "TimeIncrement" : std::string("PhysicalSize") + axis,
                pixel->size);
    if (stack.origin(axis) == 0) continue;
    if (plane.empty()) {
      plane = pixels.append_child("Plane");
      for (const char* name : {"TheZ", "TheC", "TheT"}) set(plane, name, 0);
    }
    set_measure(plane, axis == 'T' ? "DeltaT" : std::string("Position") + axis, stack.origin(axis));
  }
}

/// Returns how many pages it has. With no first page, its pixels are not in a TIFF.
std::int64_t add_image(pugi::xml_node root, const Image& image, std::size_t number,
                       std::optional<std::int64_t> first_page) {
  const ArrayInfo& array = image.result.arrays.at(0);
  const Hyperstack stack(array);
  pugi::xml_node node = root.append_child("Image");
  set(node, "ID", fmt::format("Image:{}", number));
  if (!image.name.empty()) set(node, "Name", xml_text(image.name));

  // Of the orders that fit, the one nearest to TZC.
  std::string order = "TZC";
  auto next = stack.page_axes().begin();
  for (char& axis : order) {
    if (stack.size(axis) > 1) axis = *next++;
  }
  pugi::xml_node pixels = node.append_child("Pixels");
  set(pixels, "ID", fmt::format("Pixels:{}", number));
  set(pixels, "DimensionOrder", "XY" + std::string(order.rbegin(), order.rend()));
  set(pixels, "Type", ome_type(array.dtype));
  for (const char axis : {'X', 'Y', 'Z', 'C', 'T'}) {
    set(pixels, std::string("Size") + axis, stack.size(axis) * (axis == 'C' ? stack.samples() : 1));
  }
  set(pixels, "BigEndian", false);
  set(pixels, "Interleaved", stack.pages().interleave > 1);
  for (std::int64_t channel = 0; channel < stack.size('C'); ++channel) {
    add_channel(pixels, fmt::format("Channel:{}:{}", number, channel),
                channel < std::ssize(array.channels) ? array.channels[channel] : Channel{},
                stack.samples());
  }
  const pugi::xml_node data = pixels.append_child(first_page ? "TiffData" : "MetadataOnly");
  if (first_page) {
    set(data, "IFD", *first_page);
    set(data, "PlaneCount", stack.pages().count);
  }
  add_scales(pixels, stack);
  return stack.pages().count;
}

std::string ome_document(std::span<const Image> images, bool has_pages) {
  pugi::xml_document document;
  pugi::xml_node declaration = document.append_child(pugi::node_declaration);
  set(declaration, "version", "1.0");
  set(declaration, "encoding", "UTF-8");
  const pugi::xml_node root = document.append_child("OME");
  set(root, "xmlns", kOmeSchema);
  set(root, "xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance");
  set(root, "xsi:schemaLocation", fmt::format("{0} {0}/ome.xsd", kOmeSchema));
  set(root, "Creator", "restride");
  add_plate(root, images);
  std::int64_t pages = 0;
  for (std::size_t number = 0; number < images.size(); ++number) {
    pages +=
        add_image(root, images[number], number, has_pages ? std::optional(pages) : std::nullopt);
  }
  std::ostringstream xml;
  document.save(xml, "", pugi::format_raw);
  return xml.str();
}

}  // namespace

std::string ome_obstacle(const ArrayInfo& array) {
  if (ome_type(array.dtype).empty()) {
    return fmt::format("OME-TIFF cannot hold {}: choose another --dtype", name_of(array.dtype));
  }
  const std::string why = Hyperstack(array).obstacle();
  if (why.empty()) return {};
  return fmt::format("OME-TIFF cannot hold {}: {}", format_axes(array.axes, array.shape), why);
}

std::vector<std::string> ome_omissions(const ArrayInfo& array) {
  const Hyperstack stack(array);
  std::vector<std::string> omissions;
  for (const char axis : {'T', 'Z', 'Y', 'X'}) {
    const PixelSize* pixel = stack.pixel(axis);
    if (pixel == nullptr || !ome_unit(axis, pixel->unit).empty()) continue;
    omissions.push_back(fmt::format(
        "OME-TIFF has no unit '{}' for {}, so its size is left out: give one with --pixel-size",
        printable(pixel->unit), axis));
  }
  return omissions;
}

TiffHeader ome_header(std::span<const Image> images) {
  return {.first_page = {{TIFFTAG_IMAGEDESCRIPTION, ascii(ome_document(images, true))}}};
}

std::string ome_metadata_only(std::span<const Image> images) { return ome_document(images, false); }

}  // namespace restride
