// Metadata goes in after the chunks, and a group's after its members', so that what a killed writer
// leaves does not open.

#include "formats/zarr/writer.h"

#include <algorithm>
#include <deque>
#include <optional>

#include "array/npy_header.h"
#include "formats/tiff/writing/ome_header.h"
#include "formats/zarr/chunk_files.h"
#include "formats/zarr/documents.h"
#include "store/staged_output.h"

namespace restride {
namespace {

/// A store in the making.
class StagedStore {
 public:
  explicit StagedStore(OutputOptions options) : options_(std::move(options)) {
    zarr_encoding(options_);
  }

  const OutputOptions& options() const { return options_; }
  void begin() { folder_ = output_.emplace(options_, StagedOutput::Kind::kFolder).path(); }
  std::string path_of(const std::string& node) const {
    return node.empty() ? folder_ : folder_ + "/" + node;
  }
  void commit() { output_.value().commit(); }

  void write(const std::string& node, const Documents& documents) const {
    for (const auto& [name, text] : documents) {
      Descriptor file = open_in_store(path_of(node) + "/" + name, options_.path);
      file.write_at(0, bytes_of(text));
      close_written(file);
    }
  }

 private:
  OutputOptions options_;
  std::optional<StagedOutput> output_;
  std::string folder_;
};

/// One array or image of a store.
class ZarrNodeWriter final : public Sink {
 public:
  ZarrNodeWriter(std::shared_ptr<StagedStore> store, bool is_ome, std::string node = {},
                 std::string name = {})
      : store_(std::move(store)), is_ome_(is_ome), node_(std::move(node)), name_(std::move(name)) {}

  SinkNeeds needs(const ResultInfo& result, std::size_t array) const override {
    return ZarrImageLayout(result.arrays.at(array), store_->options(), is_ome_).needs();
  }

  void begin(const ResultInfo& result) override {
    if (is_root()) store_->begin();
    const ZarrImageLayout& layout =
        layout_.emplace(result.arrays.at(0), store_->options(), is_ome_);
    for (std::size_t level = 0; level < layout.levels.size(); ++level) {
      levels_.emplace_back(store_->path_of(node_of(level)), store_->options().path, layout, level);
    }
  }

  void write(const Block& block) override {
    ChunkFiles::Writer writer(levels_.at(block.level));
    for_each_chunk(
        block, layout_.value().levels[block.level].chunking.chunk,
        [&](const Dims& origin, std::span<const std::byte> stored) { writer.put(origin, stored); });
    writer.close();
  }

  void set_windows(std::span<const DisplayWindow> windows) override {
    windows_.assign(windows.begin(), windows.end());
  }

  void finish(const Summary&) override {
    const ZarrImageLayout& layout = layout_.value();
    for (std::size_t level = 0; level < layout.levels.size(); ++level) {
      store_->write(node_of(level), array_documents(layout, level));
    }
    if (is_ome_) store_->write(node_, image_documents(layout, name_, windows_));
    if (is_root()) store_->commit();
  }

 private:
  bool is_root() const { return node_.empty(); }
  std::string node_of(std::size_t level) const {
    if (!is_ome_) return node_;
    return (is_root() ? "" : node_ + "/") + std::to_string(level);
  }

  std::shared_ptr<StagedStore> store_;
  bool is_ome_;
  std::string node_;
  std::string name_;
  std::optional<ZarrImageLayout> layout_;
  std::deque<ChunkFiles> levels_;
  std::vector<DisplayWindow> windows_;
};

class OmeZarrCollection final : public Collection {
 public:
  OmeZarrCollection(const OutputOptions& options, std::vector<Image> images)
      : store_(std::make_shared<StagedStore>(options)),
        images_(std::move(images)),
        plate_(Plate::of(images_)) {}

  void begin() override { store_->begin(); }

  std::unique_ptr<Sink> make_sink(std::size_t image) override {
    return std::make_unique<ZarrNodeWriter>(
        store_, true, plate_ ? plate_->image_paths.at(image) : std::to_string(image),
        images_.at(image).name);
  }

  void commit() override {
    const int version = zarr_version(store_->options());
    if (plate_) {
      for (const Plate::Well& well : plate_->wells) {
        store_->write(plate_->path_of(well), well_documents(version, well.fields));
        store_->write(plate_->rows[well.row], plain_group_documents(version));
      }
      store_->write("", plate_documents(version, *plate_));
    } else {
      const auto fits_ome_xml = [](const Image& image) {
        return ome_obstacle(image.result.arrays.at(0)).empty();
      };
      if (std::ranges::all_of(images_, fits_ome_xml)) {
        store_->write("OME", {{"METADATA.ome.xml", ome_metadata_only(images_)}});
      }
      store_->write("OME", series_list_documents(version, std::ssize(images_)));
      store_->write("", series_root_documents(version));
    }
    store_->commit();
  }

 private:
  std::shared_ptr<StagedStore> store_;
  std::vector<Image> images_;
  std::optional<Plate> plate_;
};

}  // namespace

std::unique_ptr<Sink> make_zarr_writer(const OutputOptions& options) {
  return std::make_unique<ZarrNodeWriter>(std::make_shared<StagedStore>(options), false);
}

std::unique_ptr<Sink> make_ome_zarr_writer(const OutputOptions& options) {
  return std::make_unique<ZarrNodeWriter>(std::make_shared<StagedStore>(options), true, "",
                                          options.image_name);
}

std::unique_ptr<Collection> make_ome_zarr_collection(const OutputOptions& options,
                                                     std::vector<Image> images) {
  return std::make_unique<OmeZarrCollection>(options, std::move(images));
}

}  // namespace restride
