#include "formats/flat_writer.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <optional>

#include "array/npy_header.h"
#include "base/fail.h"

namespace restride {
namespace {

using HeaderMaker = std::string (*)(const ArrayInfo&);

class FlatFileWriter final : public ByteSink {
 public:
  FlatFileWriter(OutputOptions options, LayOutFile lay_out, CheckArray check)
      : options_(std::move(options)), lay_out_(std::move(lay_out)), check_(check) {}

  SinkNeeds needs(const ResultInfo& result, std::size_t array) const override {
    if (check_ != nullptr) check_(options_, result.arrays.at(array));
    return ByteSink::needs(result, array);
  }

  bool accepts_any_order() const override { return true; }

  void open(const ResultInfo& result) override {
    const ArrayInfo& array = result.arrays.at(0);
    header_bytes_ = lay_out_(options_, output_.emplace(options_), array);
    output_->reserve(header_bytes_ + array.byte_count);
  }

  void receive(std::size_t, std::int64_t offset, std::span<const std::byte> bytes) override {
    output_->file().write_at(header_bytes_ + offset, bytes);
  }

  void finish(const Summary&) override { output_->commit(); }

 private:
  OutputOptions options_;
  LayOutFile lay_out_;
  CheckArray check_;
  std::int64_t header_bytes_ = 0;
  std::optional<StagedOutput> output_;
};

class FlatStreamWriter final : public ByteSink {
 public:
  FlatStreamWriter(std::string path, HeaderMaker make_header)
      : path_(std::move(path)), make_header_(make_header) {}

  void open(const ResultInfo& result) override {
    stream_ = path_ == kStandardOutput ? Descriptor(::dup(STDOUT_FILENO), "standard output")
                                       : Descriptor::open(path_, O_WRONLY);
    if (::isatty(stream_.number()) != 0) {
      fail(ErrorCode::kInvalidRequest, "{} is a terminal: redirect it to a file or a pipe",
           stream_.name());
    }
    // A pipe's default 64 KiB makes both ends wake up far too often.
    ::fcntl(stream_.number(), F_SETPIPE_SZ, 1 << 20);
    append(bytes_of(make_header_(result.arrays.at(0))));
  }

  void receive(std::size_t, std::int64_t, std::span<const std::byte> bytes) override {
    append(bytes);
  }

  void finish(const Summary&) override {}

 private:
  void append(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = ::write(stream_.number(), bytes.data(), bytes.size());
      if (count >= 0) {
        bytes = bytes.subspan(static_cast<std::size_t>(count));
      } else if (errno == EAGAIN) {
        pollfd writable{.fd = stream_.number(), .events = POLLOUT};
        ::poll(&writable, 1, -1);
      } else if (errno != EINTR) {
        fail_errno("write", stream_.name());
      }
    }
  }

  std::string path_;
  HeaderMaker make_header_;
  Descriptor stream_;
};

std::unique_ptr<Sink> make_flat_writer(const OutputOptions& options, HeaderMaker make_header) {
  if (is_stream(options.path)) return std::make_unique<FlatStreamWriter>(options.path, make_header);
  return make_contiguous_writer(
      options, [=](const OutputOptions&, const StagedOutput& output, const ArrayInfo& array) {
        const std::string header = make_header(array);
        output.file().write_at(0, bytes_of(header));
        return std::ssize(header);
      });
}

}  // namespace

std::unique_ptr<Sink> make_contiguous_writer(const OutputOptions& options, LayOutFile lay_out,
                                             CheckArray check) {
  return std::make_unique<FlatFileWriter>(options, std::move(lay_out), check);
}

std::unique_ptr<Sink> make_npy_writer(const OutputOptions& options) {
  return make_flat_writer(options, npy_header);
}

std::unique_ptr<Sink> make_raw_writer(const OutputOptions& options) {
  return make_flat_writer(options, [](const ArrayInfo&) { return std::string(); });
}

}  // namespace restride
