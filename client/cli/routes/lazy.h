#pragma once

#include <mutex>
#include <optional>

namespace restride::cli {

/// A value that the first thread to need it makes.
template <typename Value>
class Lazy {
 public:
  template <typename Make>
  Value& get(Make make) const {
    const std::scoped_lock lock(mutex_);
    return value_ ? *value_ : value_.emplace(make());
  }

 private:
  mutable std::mutex mutex_;
  mutable std::optional<Value> value_;
};

}  // namespace restride::cli
