#pragma once

#include <string>

#include "base/descriptor.h"

namespace restride {

/// One writer's place beside an output: `.NAME.restride-part.OWNER.new`. No two writers ever have
/// the same OWNER, so none can publish what another wrote, even where locks hold only within a node
/// or not at all.
///
/// The file `.NAME.restride-part.lock` exists while any such part may, so the folder is listed only
/// after a kill or a clash. It is empty until a second writer comes by.
class PartClaim {
 public:
  /// Clears leftovers first. Throws kAlreadyExists if a lock shows another writer at work. Errors
  /// carry `name`.
  PartClaim(std::string destination, const std::string& name);
  PartClaim(const PartClaim&) = delete;
  PartClaim& operator=(const PartClaim&) = delete;
  /// Removes both paths, but puts the displaced folder back if nothing took its place.
  ~PartClaim();

  /// Where to build. Nothing is there yet.
  std::string new_path() const;
  /// Where to move the folder that the output replaces.
  std::string displaced_path() const;

  /// Removes the parts of `destination` whose writers are known to be dead.
  static void clear_leftovers(const std::string& destination);

 private:
  std::string destination_;
  std::string owner_path_;
  Descriptor lock_;
};

}  // namespace restride
