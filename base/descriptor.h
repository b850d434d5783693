#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

namespace restride {

/// An owned file descriptor. Errors carry `name`. Positioned calls are thread-safe.
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(int number, std::string name) : number_(number), name_(std::move(name)) {}
  Descriptor(Descriptor&& other) noexcept { *this = std::move(other); }
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  /// open(2) with O_CLOEXEC.
  static Descriptor open(const std::string& path, int flags);
  /// Opens `leaf` in the folder `at` for reading, with `flags` besides. It waits for the holder of
  /// a lease, such as Samba, but never for the writer of a FIFO.
  static Descriptor open_input(int at, const std::string& leaf, int flags, const std::string& name);
  /// A file in `folder` that has no name, so that even a crash leaves nothing behind.
  static Descriptor scratch(const std::string& folder);

  int number() const { return number_; }
  const std::string& name() const { return name_; }

  /// Fills `bytes`, or throws kBadData saying that the file is truncated.
  void read_at(std::int64_t offset, std::span<std::byte> bytes) const;
  void write_at(std::int64_t offset, std::span<const std::byte> bytes) const;

 private:
  int number_ = -1;
  std::string name_;
};

}  // namespace restride
