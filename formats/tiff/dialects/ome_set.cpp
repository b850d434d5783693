#include "formats/tiff/dialects/ome_set.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/literal.h"
#include "base/parallel.h"
#include "formats/opening.h"
#include "formats/tiff/directory.h"

namespace restride::tiff {
namespace {

/// Finds the files that a document names. A name counts unless the file's UUID shows that it is
/// from another acquisition, and files that were renamed are found by UUID.
class Locator {
 public:
  Locator(const std::shared_ptr<const Store>& files, const std::string& holder,
          const InputLimits& limits)
      : files_(files), holder_(holder), limits_(limits) {}

  /// Examines the named files together, so that `locate` need not wait for each.
  void look_ahead(const std::vector<OmeFileName>& files) {
    std::vector<std::string> paths;
    for (const OmeFileName& file : files) {
      if (!file.name.empty()) paths.push_back(path_of(file));
    }
    const std::vector<std::optional<FileStatus>> statuses = files_->statuses(paths);
    for (std::size_t at = 0; at < paths.size(); ++at) {
      const std::optional<FileStatus>& status = statuses[at];
      if (status && status->kind == FileStatus::Kind::kFile) regular_files_.insert(paths[at]);
    }
    learn_uuids({regular_files_.begin(), regular_files_.end()});
  }

  /// Throws kNotFound. `shared_uuid` is that of writers who copy one document into every file.
  std::string locate(const OmeFileName& file, const std::string& shared_uuid) {
    std::string named = path_of(file);
    const bool exists = !file.name.empty() && is_regular_file(named);
    const std::string uuid = exists ? uuid_of(named) : "";
    if (exists && (uuid.empty() || file.uuid.empty() || uuid == file.uuid)) return named;
    if (const std::string* renamed = find_by_uuid(file.uuid)) return *renamed;
    if (exists && uuid == shared_uuid) return named;
    fail(ErrorCode::kNotFound, "the OME metadata of {} needs {}, which {}", holder_,
         file.name.empty() ? file.uuid : file.name,
         exists ? "has another UUID, so it is from another set" : "is missing");
  }

 private:
  std::string path_of(const OmeFileName& file) const {
    return file.name.starts_with('/') ? file.name : std::string(folder_prefix(holder_)) + file.name;
  }

  bool is_regular_file(const std::string& path) const {
    return regular_files_.contains(path) || files_->status(path).kind == FileStatus::Kind::kFile;
  }

  std::string read_uuid(const std::string& path) const {
    return ome_uuid(read_ome_text(files_, path, limits_, kOmeStartBytes));
  }

  /// A file that fails is left for `uuid_of`, which knows what its error means.
  void learn_uuids(const std::vector<std::string>& paths) {
    std::vector<std::optional<std::string>> found(paths.size());
    overlap_if_slow(paths.size(), files_->concurrency(), kPathPatience, [&](std::size_t at) {
      try {
        if (!uuids_.contains(normal_path(paths[at]))) found[at] = read_uuid(paths[at]);
      } catch (const Error&) {
        found[at] = std::nullopt;
      }
    });
    for (std::size_t at = 0; at < paths.size(); ++at) {
      if (const auto& uuid = found[at]) uuids_.try_emplace(normal_path(paths[at]), *uuid);
    }
  }

  std::string uuid_of(const std::string& path) {
    const auto [known, added] = uuids_.try_emplace(normal_path(path));
    try {
      if (added) known->second = read_uuid(path);
    } catch (const Error& error) {
      // Damage is reported when the file is indexed.
      if (error.code() != ErrorCode::kBadData) throw;
    }
    return known->second;
  }

  const std::string* find_by_uuid(const std::string& uuid) {
    if (uuid.empty()) return nullptr;
    if (!neighbours_) neighbours_ = read_neighbours();
    const auto found = neighbours_->find(uuid);
    return found == neighbours_->end() ? nullptr : &found->second;
  }

  /// The paths in the holder's folder by UUID, for those that only one file has.
  std::map<std::string, std::string> read_neighbours() {
    const std::string folder(folder_prefix(holder_));
    std::vector<std::string> candidates;
    for (const std::string& name : files_->list(folder.empty() ? "." : folder)) {
      if (is_tiff_name(name) || is_companion_name(name)) candidates.push_back(folder + name);
    }
    learn_uuids(candidates);
    std::map<std::string, std::string> paths;
    for (const std::string& path : candidates) {
      try {
        const auto [known, added] = paths.try_emplace(uuid_of(path), path);
        if (!added) known->second.clear();
      } catch (const Error&) {
        continue;  // A neighbour that cannot be opened is not the file sought.
      }
    }
    std::erase_if(paths, [](const auto& entry) { return entry.second.empty(); });
    return paths;
  }

  const std::shared_ptr<const Store>& files_;
  const std::string& holder_;
  const InputLimits& limits_;
  std::set<std::string> regular_files_;
  std::map<std::string, std::string> uuids_;
  std::optional<std::map<std::string, std::string>> neighbours_;
};

/// Which of the document's files the opened one is, if its name does not say: it was renamed.
std::optional<std::size_t> find_renamed_self(const OmeSet& set, const std::string& path,
                                             const std::string& uuid) {
  const std::vector<OmeFileName>& files = set.document.files;
  if (is_companion_name(path)) return std::nullopt;
  if (files.size() == 1 && set.metadata_path == path) return 0;
  const auto named = [&](const OmeFileName& file) { return file.name == base_name(path); };
  if (uuid.empty() || std::ranges::any_of(files, named) ||
      std::ranges::count(files, uuid, &OmeFileName::uuid) != 1) {
    return std::nullopt;
  }
  return std::ranges::find(files, uuid, &OmeFileName::uuid) - files.begin();
}

}  // namespace

std::vector<std::string> OmeSet::all_paths() const {
  std::vector<std::string> all;
  std::set<std::string_view> seen{""};
  for (const std::string& path : paths) {
    if (seen.insert(path).second) all.push_back(path);
  }
  if (!seen.contains(metadata_path)) all.push_back(metadata_path);
  return all;
}

bool is_companion_name(std::string_view path) {
  const std::string name = to_lower(base_name(path));
  return name.ends_with(".ome") || name.ends_with(".xml");
}

std::string read_ome_text(const std::shared_ptr<const Store>& files, const std::string& path,
                          const InputLimits& limits, std::int64_t most_bytes) {
  FileTable table(files, StoreCost());
  const std::int64_t file = table.add(path);
  if (is_companion_name(path)) {
    const std::int64_t size = std::min(table.size(file), most_bytes);
    check_metadata_size(size, path, limits);
    std::string text(size, '\0');
    table.read(file, 0, std::as_writable_bytes(std::span(text)));
    return text;
  }
  Reader reader(table, file, limits);
  Directory first;
  reader.read_directory(reader.first_directory(), 0, first);
  return reader.text(first, Tag::kDescription, most_bytes);
}

bool leads_set(const OmeDocument& own, std::string_view path) {
  if (own.metadata_file && own.images.empty()) return false;
  return own.files.size() <= 1 || base_name(own.files[0].name) == base_name(path);
}

std::optional<OmeSet> find_ome_set(const std::shared_ptr<const Store>& files,
                                   const std::string& path, OmeDocument own,
                                   const InputLimits& limits) {
  std::optional<OmeDocument> document = std::move(own);
  const std::string own_uuid = document->uuid;
  OmeSet set{.metadata_path = path};
  if (document->metadata_file && document->images.empty()) {
    set.metadata_path = Locator(files, path, limits).locate(*document->metadata_file, "");
    document = parse_ome_xml(read_ome_text(files, set.metadata_path, limits, Reader::kLargest));
    if (!document) {
      fail(ErrorCode::kBadData, "{}, which has the OME metadata of {}, is truncated or damaged",
           set.metadata_path, path);
    }
  }
  if (document->images.empty()) return std::nullopt;
  set.document = std::move(*document);

  const std::optional<std::size_t> self = find_renamed_self(set, path, own_uuid);
  Locator locator(files, set.metadata_path, limits);
  if (set.document.files.size() > 1) locator.look_ahead(set.document.files);
  for (const OmeFileName& file : set.document.files) {
    const bool is_self = self == set.paths.size();
    std::string& found = set.paths.emplace_back();
    try {
      if (is_self) {
        found = path;
      } else if (file == OmeFileName{}) {
        found = is_companion_name(set.metadata_path) ? path : set.metadata_path;
      } else {
        found = locator.locate(file, set.document.uuid);
      }
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kNotFound) throw;
      set.missing.emplace(set.paths.size() - 1, error);
    }
  }
  return set;
}

}  // namespace restride::tiff
