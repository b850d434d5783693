#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "store/store.h"

namespace restride {

/// Wraps a store so that each call waits, and counts the calls.
class SlowStore final : public Store, public std::enable_shared_from_this<SlowStore> {
 public:
  struct Options {
    std::chrono::microseconds latency{1000};
    int concurrency = 16;
    StoreCost cost;
  };

  /// The calls of one kind.
  struct Calls {
    std::int64_t count = 0;
    int in_flight = 0;
    int most_in_flight = 0;
  };

  struct Counts {
    Calls opens;
    /// Of paths and of open files.
    Calls stats;
    Calls reads;
    Calls lists;
    std::int64_t bytes_read = 0;
    int open_files = 0;
    int most_open_files = 0;
    std::set<std::thread::id> threads;
  };

  SlowStore(std::shared_ptr<const Store> inner, const Options& options)
      : inner_(std::move(inner)), options_(options) {}

  /// Returns the counts since the last call. Nothing may be in flight.
  Counts take_counts() {
    const std::lock_guard lock(mutex_);
    return std::exchange(counts_, {.open_files = counts_.open_files});
  }

  FileStatus status(const std::string& path) const override {
    wait(&Counts::stats);
    return inner_->status(path);
  }
  std::shared_ptr<const File> open(const std::string& path) const override {
    wait(&Counts::opens);
    return std::make_shared<SlowFile>(shared_from_this(), inner_->open(path));
  }
  std::vector<std::string> list(const std::string& folder) const override {
    wait(&Counts::lists);
    return inner_->list(folder);
  }
  int concurrency() const override { return options_.concurrency; }

 private:
  class SlowFile final : public File {
   public:
    SlowFile(std::shared_ptr<const SlowStore> store, std::shared_ptr<const File> inner)
        : store_(std::move(store)), inner_(std::move(inner)) {
      store_->count([](Counts& counts) {
        counts.most_open_files = std::max(counts.most_open_files, ++counts.open_files);
      });
    }
    ~SlowFile() override {
      store_->count([](Counts& counts) { --counts.open_files; });
    }

    FileStatus status() const override {
      store_->wait(&Counts::stats);
      return inner_->status();
    }
    FileStatus known_status() const override { return inner_->known_status(); }
    void read_at(std::int64_t offset, std::span<std::byte> bytes) const override {
      store_->wait(&Counts::reads);
      store_->count([&](Counts& counts) { counts.bytes_read += std::ssize(bytes); });
      inner_->read_at(offset, bytes);
    }
    StoreCost cost() const override { return store_->options_.cost; }

   private:
    std::shared_ptr<const SlowStore> store_;
    std::shared_ptr<const File> inner_;
  };

  template <typename Change>
  void count(const Change& change) const {
    const std::lock_guard lock(mutex_);
    change(counts_);
  }

  void wait(Calls Counts::*kind) const {
    count([&](Counts& counts) {
      Calls& calls = counts.*kind;
      ++calls.count;
      calls.most_in_flight = std::max(calls.most_in_flight, ++calls.in_flight);
      counts.threads.insert(std::this_thread::get_id());
    });
    std::this_thread::sleep_for(options_.latency);
    count([&](Counts& counts) { --(counts.*kind).in_flight; });
  }

  std::shared_ptr<const Store> inner_;
  Options options_;
  mutable std::mutex mutex_;
  mutable Counts counts_;
};

}  // namespace restride
