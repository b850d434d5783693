#pragma once

// Optional: only programs that include this header need OpenCV.

#include <limits>
#include <opencv2/core.hpp>
#include <type_traits>

#include "restride/error.h"
#include "restride/view.h"

namespace restride {

/// A cv::Mat over a frame in host memory, without a copy: `YX`, or `YXS` for several channels. The
/// memory must outlive it. Throws Error unless each row is contiguous and the rows ascend.
template <typename T, std::size_t Rank>
cv::Mat as_mat(const View<T, Rank>& frame) {
  static_assert(Rank == 2 || Rank == 3, "a frame is YX or YXS");
  using Element = std::remove_const_t<T>;
  constexpr std::int64_t kSize = sizeof(T);
  constexpr std::int64_t kMaxSide = std::numeric_limits<int>::max();
  const std::int64_t rows = frame.extent(0);
  const std::int64_t columns = frame.extent(1);
  const std::int64_t channels = Rank == 3 ? frame.extent(Rank - 1) : 1;
  const std::int64_t row_bytes = columns * channels * kSize;
  if (rows > kMaxSide || columns > kMaxSide || channels > CV_CN_MAX) {
    throw Error(ErrorCode::kLimitExceeded, "the frame is too large for a cv::Mat");
  }
  if ((channels > 1 && frame.stride(Rank - 1) != kSize) ||
      (columns > 1 && frame.stride(1) != channels * kSize) ||
      (rows > 1 && frame.stride(0) < row_bytes)) {
    throw Error(ErrorCode::kInvalidRequest,
                "a cv::Mat needs a row-major frame whose rows are contiguous");
  }
  return cv::Mat(static_cast<int>(rows), static_cast<int>(columns),
                 CV_MAKETYPE(cv::traits::Depth<Element>::value, static_cast<int>(channels)),
                 const_cast<Element*>(frame.data()),
                 static_cast<std::size_t>(rows > 1 ? frame.stride(0) : row_bytes));
}

}  // namespace restride
