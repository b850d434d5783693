#pragma once

#include <future>
#include <memory>

#include "engine/engine.h"

namespace restride {

/// Takes the ascending bytes of one dense array, such as a daemon's stream, to a sink that wants
/// boxes or chunks. To the engine it is one more source, which can only be read from start to end.
class StreamInput final : public Receiver {
 public:
  /// The engine is its own, since workers wait for the stream. The sink outlives it.
  StreamInput(Sink& sink, EngineOptions options);
  ~StreamInput() override;

  void begin(const ResultInfo& result) override;
  void receive(std::size_t array, std::int64_t offset, std::span<const std::byte> bytes) override;
  void finish(const Summary& summary) override;

  /// Adds the passes that the summary's result takes on this side of the stream.
  void add_passes(Summary& summary);

 private:
  class Pipe;

  Sink& sink_;
  Engine engine_;
  std::unique_ptr<Pipe> pipe_;
  /// Last, so that it ends before what it uses.
  std::future<void> copying_;
};

}  // namespace restride
