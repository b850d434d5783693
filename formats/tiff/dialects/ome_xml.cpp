#include "formats/tiff/dialects/ome_xml.h"

#include <algorithm>
#include <map>
#include <pugixml.hpp>

#include "base/literal.h"
#include "formats/tiff/dialects/dialect.h"

namespace restride::tiff {
namespace {

/// Whatever its namespace prefix.
bool is_named(pugi::xml_node node, std::string_view name) {
  const std::string_view full = node.name();
  return full.substr(full.find(':') + 1) == name;
}

pugi::xml_node child_named(pugi::xml_node parent, std::string_view name) {
  return parent.find_child([&](pugi::xml_node node) { return is_named(node, name); });
}

/// -1 for what is not a count.
std::int64_t count_attribute(pugi::xml_node node, const std::string& name, std::int64_t absent) {
  const pugi::xml_attribute attribute = node.attribute(name.c_str());
  if (attribute.empty()) return absent;
  return std::clamp<std::int64_t>(to_integer(attribute.value()).value_or(-1), -1, Reader::kLargest);
}

class OmeParser {
 public:
  std::optional<OmeDocument> parse(pugi::xml_node root) && {
    if (!is_named(root, "OME")) return std::nullopt;
    document_.uuid = root.attribute("UUID").value();
    for (const pugi::xml_node node : root.children()) {
      if (is_named(node, "BinaryOnly")) {
        document_.metadata_file = {node.attribute("MetadataFile").value(),
                                   node.attribute("UUID").value()};
      }
      if (is_named(node, "Image") && !add_image(node)) return std::nullopt;
    }
    // Some writers leave out TiffData where the pages are simply in order.
    if (document_.images.size() == 1 && document_.images[0].runs.empty()) {
      add_run({}, document_.images[0]);
    }
    std::erase_if(document_.images, [](const OmeImage& image) { return image.runs.empty(); });
    return std::move(document_);
  }

 private:
  bool add_image(pugi::xml_node node) {
    const pugi::xml_node pixels = child_named(node, "Pixels");
    if (pixels.empty()) return true;
    const std::string_view order = pixels.attribute("DimensionOrder").value();
    if (!order.starts_with("XY") ||
        !std::ranges::is_permutation(order, std::string_view("XYZCT"))) {
      return false;
    }
    OmeImage image{.name = node.attribute("Name").value(),
                   .width = count_attribute(pixels, "SizeX", 0),
                   .height = count_attribute(pixels, "SizeY", 0),
                   .axes = {order.rbegin(), order.rbegin() + 3}};
    for (const char axis : image.axes) {
      image.shape.push_back(count_attribute(pixels, std::string("Size") + axis, 1));
    }
    const auto add_size = [&](char axis, const std::string& name, const char* default_unit) {
      set_pixel_size(image.pixel_sizes, axis,
                     to_real(pixels.attribute(name.c_str()).value()).value_or(0),
                     pixels.attribute((name + "Unit").c_str()).as_string(default_unit));
    };
    for (const char axis : {'X', 'Y', 'Z'})
      add_size(axis, std::string("PhysicalSize") + axis, "um");
    add_size('T', "TimeIncrement", "s");
    for (const pugi::xml_node child : pixels.children()) {
      if (is_named(child, "TiffData")) add_run(child, image);
    }
    document_.images.push_back(std::move(image));
    return count_frames(document_.images.back().shape) > 0;
  }

  void add_run(pugi::xml_node node, OmeImage& image) {
    const pugi::xml_node uuid = child_named(node, "UUID");
    const OmeFileName file{uuid.attribute("FileName").value(),
                           std::string(trim(uuid.child_value()))};
    const auto [known, added] = file_numbers_.try_emplace(file, document_.files.size());
    if (added) document_.files.push_back(file);
    OmeRun run{.file = known->second, .first_page = count_attribute(node, "IFD", 0)};
    // NumPlanes is the name in schemas before 2009.
    const std::int64_t unstated = node.attribute("IFD").empty() ? -1 : 1;
    const std::int64_t count =
        count_attribute(node, "PlaneCount", count_attribute(node, "NumPlanes", unstated));
    if (count >= 0) run.count = count;
    for (const char axis : image.axes) {
      run.start.push_back(count_attribute(node, std::string("First") + axis, 0));
    }
    image.runs.push_back(std::move(run));
  }

  OmeDocument document_;
  std::map<OmeFileName, std::size_t> file_numbers_;
};

/// pugixml keeps what it has parsed of a document that is cut short.
pugi::xml_node parse_start(std::string_view start, pugi::xml_document& document) {
  start = start.substr(0, kOmeStartBytes);
  document.load_buffer(start.data(), start.size(), pugi::parse_default, pugi::encoding_utf8);
  return document.document_element();
}

}  // namespace

bool is_ome_xml(std::string_view start) {
  pugi::xml_document document;
  return start.substr(0, kOmeStartBytes).find("OME") != std::string_view::npos &&
         is_named(parse_start(start, document), "OME");
}

std::string ome_uuid(std::string_view start) {
  pugi::xml_document document;
  return parse_start(start, document).attribute("UUID").value();
}

std::optional<OmeDocument> parse_ome_xml(std::string xml) {
  pugi::xml_document document;
  if (!document.load_buffer_inplace(xml.data(), xml.size())) return std::nullopt;
  return OmeParser().parse(document.document_element());
}

}  // namespace restride::tiff
