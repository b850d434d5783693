#include "store/cost.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>

namespace restride {

StoreCost cost_of(const Descriptor& file) {
  // These three are not part of Linux, so its header lacks them.
  constexpr std::uint32_t kLustre = 0x0bd00bd0;
  constexpr std::uint32_t kGpfs = 0x47504653;
  constexpr std::uint32_t kBeeGfs = 0x19830326;
  constexpr std::array<std::uint32_t, 8> kRemote{NFS_SUPER_MAGIC,
                                                 CIFS_SUPER_MAGIC,
                                                 SMB2_SUPER_MAGIC,
                                                 CEPH_SUPER_MAGIC,
                                                 FUSE_SUPER_MAGIC,
                                                 kLustre,
                                                 kGpfs,
                                                 kBeeGfs};
  struct statfs facts {};
  if (::fstatfs(file.number(), &facts) != 0 ||
      std::ranges::count(kRemote, static_cast<std::uint32_t>(facts.f_type)) == 0) {
    return {};
  }
  return {.gap_bytes = 64 << 10, .request_bytes = 1 << 20, .concurrency = 16};
}

}  // namespace restride
