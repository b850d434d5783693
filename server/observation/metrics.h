#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "engine/engine.h"
#include "server/inputs/index_cache.h"

namespace restride {

struct CallRecord;

/// The daemon at one moment.
struct Load {
  EngineStats engine;
  IndexCache::Stats indexes;
  std::int64_t memory_budget = 0;
  std::int64_t handoff_bytes = 0;
  std::int64_t spool_bytes = 0;
  int running_requests = 0;
  int queued_requests = 0;
};

/// Serves Prometheus metrics at http://ADDRESS/metrics. Thread-safe.
class Metrics {
 public:
  /// `measure` is called for each scrape.
  Metrics(const std::string& address, std::function<Load()> measure);
  ~Metrics();

  void count(const CallRecord& record);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace restride
