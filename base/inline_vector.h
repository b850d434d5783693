#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>

#include "restride/error.h"

namespace restride {

/// A vector that never allocates, for per-axis values that are rebuilt for every block.
template <typename T, std::size_t Capacity>
class InlineVector {
 public:
  using value_type = T;

  InlineVector() = default;
  InlineVector(std::size_t count, const T& value) {
    while (size_ < count) push_back(value);
  }
  InlineVector(std::initializer_list<T> values) {
    for (const T& value : values) push_back(value);
  }
  template <typename Range>
  static InlineVector of(const Range& values) {
    InlineVector result;
    for (const auto& value : values) result.push_back(value);
    return result;
  }

  void push_back(const T& value) {
    if (size_ == Capacity) throw Error(ErrorCode::kLimitExceeded, "too many axes");
    items_[size_++] = value;
  }
  void pop_back() { --size_; }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](std::size_t index) { return items_[index]; }
  const T& operator[](std::size_t index) const { return items_[index]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }
  T* begin() { return items_.data(); }
  T* end() { return items_.data() + size_; }
  const T* begin() const { return items_.data(); }
  const T* end() const { return items_.data() + size_; }

  friend bool operator==(const InlineVector& left, const InlineVector& right) {
    return std::equal(left.begin(), left.end(), right.begin(), right.end());
  }

 private:
  std::array<T, Capacity> items_{};
  std::size_t size_ = 0;
};

}  // namespace restride
