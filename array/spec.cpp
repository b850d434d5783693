#include "array/spec.h"

#include <algorithm>

namespace restride {

ArraySpec ArraySpec::plain(SeriesInfo info, const AxisList& order,
                           std::span<const std::size_t> axes_in) {
  ArraySpec spec{.info = std::move(info),
                 .places = std::vector<AxisPlace>(order.size()),
                 .stored_shape = std::vector<std::int64_t>(axes_in.size() + 1, 1),
                 .chunk = std::vector<std::int64_t>(axes_in.size() + 1, 1)};
  spec.encoding = Encoding::plain(spec.element_size());
  std::size_t left = order.size();
  for (std::size_t dimension = axes_in.size() + 1; dimension-- > 0;) {
    std::int64_t& extent = spec.stored_shape[dimension];
    for (std::size_t count = dimension == 0 ? left : std::min(axes_in[dimension - 1], left);
         count > 0; --count) {
      const std::size_t axis = order[--left];
      spec.places[axis] = {dimension, extent};
      extent = checked_product(extent, spec.info.shape[axis]);
    }
  }
  return spec;
}

ArraySpec ArraySpec::plain(SeriesInfo info) {
  const std::size_t rank = info.shape.size();
  return plain(std::move(info), first_axes(rank),
               std::vector<std::size_t>(std::max<std::size_t>(rank, 1) - 1, 1));
}

}  // namespace restride
