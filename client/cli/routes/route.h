#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client/cli/arguments/invocation.h"
#include "client/cli/batch/scan_names.h"
#include "client/cli/routes/lazy.h"
#include "formats/collection.h"
#include "store/store.h"

namespace restride::cli {

/// A stack with its dark and flat, wherever they are.
class Stack {
 public:
  virtual ~Stack() = default;
  virtual const StackInfo& info() = 0;
  /// What the request would give, reading no pixel.
  virtual Summary describe(const Request& request) = 0;
  /// What `write` would give, with its passes. It refuses what `write` would, and touches no
  /// output. The options give the limits of a writer's own work.
  virtual Summary dry_run(const Request& request, Sink& sink, const OutputOptions& output) = 0;
  virtual Summary write(const Request& request, Sink& sink, const OutputOptions& output,
                        const CallOptions& call) = 0;
  Summary dry_run(const Request& request, const OutputOptions& output);
  Summary write(const Request& request, const OutputOptions& output, const CallOptions& call);
  virtual Summary read(const Request& request, Receiver& receiver, const CallOptions& call) = 0;

  /// The series that the request chooses among. Later calls are for this version of them.
  virtual const std::vector<SeriesInfo>& take_all_series(const Request& request) = 0;
  /// Writes each image to its sink in the collection, several at a time.
  virtual std::vector<Summary> write_each(const Request& request, std::span<const Image> images,
                                          Collection& collection, const OutputOptions& output,
                                          const CallOptions& call);

  /// While it is set, `describe`, `dry_run` and `write` are of these frames.
  std::optional<FrameSet> uncorrected;

 private:
  virtual bool is_on_daemon() const { return false; }
};

/// Where the work runs: in this process, or on a daemon with uploaded files or its own. Nothing is
/// started or opened until it is needed. Thread-safe.
class Route {
 public:
  virtual ~Route() = default;
  /// `similar_stacks` is how many like this one the command converts, and `scan` is its folder
  /// under `batch --input`.
  virtual std::unique_ptr<Stack> open(const std::vector<std::string>& inputs,
                                      std::int64_t similar_stacks = 1,
                                      const std::string& scan = "") const = 0;
  /// The dark, the flat and any flat after. One that has no files of its own is empty.
  std::vector<StackInfo> references(const ReferenceNames& names) const;
  /// Those that all stacks share.
  const std::vector<StackInfo>& references() const;
  /// Where the inputs are.
  virtual const Store& files() const = 0;
  /// The files of the multi-file OME set that a file belongs to, in order, or else just that file.
  virtual std::vector<std::string> files_of(const std::string& path) const = 0;

  const Invocation& invocation() const { return invocation_; }

 protected:
  explicit Route(const Invocation& invocation) : invocation_(invocation) {}

 private:
  virtual StackInfo inspect_reference(const std::vector<std::string>& paths) const = 0;

  const Invocation& invocation_;
  Lazy<std::vector<StackInfo>> shared_references_;
};

inline Request for_series(Request request, std::int64_t series) {
  request.read.series = series;
  return request;
}

/// How many jobs keep every core busy while some are being opened or finished.
int jobs_in_flight(const OutputOptions& limits, bool on_daemon);

// The invocation outlives the route.

std::unique_ptr<Route> make_embedded_route(const Invocation& invocation);
std::unique_ptr<Route> make_daemon_route(const Invocation& invocation);

inline std::unique_ptr<Route> make_route(const Invocation& invocation) {
  return invocation.remote || invocation.uses_server ? make_daemon_route(invocation)
                                                     : make_embedded_route(invocation);
}

}  // namespace restride::cli
