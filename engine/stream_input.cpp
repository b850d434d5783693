#include "engine/stream_input.h"

#include <condition_variable>
#include <cstring>
#include <map>
#include <mutex>

#include "base/fail.h"

namespace restride {

/// A read waits until the stream reaches it, and the stream's bytes go straight into its buffer.
class StreamInput::Pipe final : public Source, public OneFile {
 public:
  explicit Pipe(const ArrayInfo& array) {
    const Dims shape = storage_shape(array);
    spec_ = ArraySpec::plain(
        {.dtype = array.dtype, .shape = {shape.begin(), shape.end()}, .axes = array.axes});
    spec_.sequential = true;
  }

  const ArraySpec& spec() const override { return spec_; }
  const FileSet& files() const override { return *this; }

  void list_chunks(const Region&, const Visitor& visit) const override {
    const Box whole = Box::whole(Dims::of(spec_.stored_shape));
    const StoredRange range{0, volume(whole.extent) * spec_.element_size()};
    visit(plain_chunk(whole, spec_.element_size(), range));
  }

  void read_at(std::int64_t offset, std::span<std::byte> bytes) const override {
    std::unique_lock lock(mutex_);
    if (offset < position_) fail(ErrorCode::kInternal, "a stream was read out of order");
    waiting_.emplace(offset, bytes);
    changed_.notify_all();
    const auto is_filled = [&] { return position_ >= offset + std::ssize(bytes); };
    changed_.wait(lock, [&] { return is_filled() || closed_; });
    if (!is_filled()) fail(ErrorCode::kCancelled, "the stream ended early");
  }

  void interrupt() const override {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  /// Returns false if nobody reads any more.
  bool feed(std::span<const std::byte> bytes) {
    std::unique_lock lock(mutex_);
    while (!bytes.empty()) {
      changed_.wait(lock, [&] {
        return closed_ || (!waiting_.empty() && waiting_.begin()->first <= position_);
      });
      if (closed_) return false;
      const auto [offset, buffer] = *waiting_.begin();
      const std::span missing = buffer.subspan(position_ - offset);
      const std::size_t count = std::min(missing.size(), bytes.size());
      std::memcpy(missing.data(), bytes.data(), count);
      bytes = bytes.subspan(count);
      position_ += static_cast<std::int64_t>(count);
      if (count < missing.size()) break;
      waiting_.erase(waiting_.begin());
      changed_.notify_all();
    }
    return true;
  }

 private:
  ArraySpec spec_;
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  /// By offset.
  mutable std::map<std::int64_t, std::span<std::byte>> waiting_;
  std::int64_t position_ = 0;
  mutable bool closed_ = false;
};

StreamInput::StreamInput(Sink& sink, EngineOptions options)
    : sink_(sink), engine_(std::move(options)) {}

StreamInput::~StreamInput() {
  if (pipe_) pipe_->interrupt();
}

void StreamInput::begin(const ResultInfo& result) {
  pipe_ = std::make_unique<Pipe>(result.arrays.at(0));
  copying_ = std::async(std::launch::async, [this, result] {
    const std::shared_ptr<void> closing(nullptr, [&](void*) { pipe_->interrupt(); });
    engine_.copy(*pipe_, result, sink_);
  });
}

void StreamInput::receive(std::size_t, std::int64_t, std::span<const std::byte> bytes) {
  if (pipe_->feed(bytes)) return;
  copying_.get();
  fail(ErrorCode::kInternal, "a stream is longer than its array");
}

void StreamInput::finish(const Summary& summary) {
  copying_.get();
  sink_.finish(summary);
}

void StreamInput::add_passes(Summary& summary) {
  const Pipe pipe(summary.result.arrays.at(0));
  engine_.add_copy_passes(pipe, sink_, summary);
}

}  // namespace restride
