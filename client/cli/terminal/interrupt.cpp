#include "client/cli/terminal/interrupt.h"

#include <atomic>
#include <csignal>

#include "restride/error.h"

namespace restride::cli {
namespace {

std::atomic<int> caught_signal = 0;

}  // namespace

void catch_interrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    ::sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // As under nohup.
    action.sa_handler = [](int caught) { caught_signal = caught; };
    action.sa_flags = SA_RESTART | SA_RESETHAND;
    ::sigaction(number, &action, nullptr);
  }
}

bool is_interrupted() { return caught_signal != 0; }

void check_interrupted() {
  if (is_interrupted()) throw Error(ErrorCode::kCancelled, "interrupted");
}

void die_if_interrupted() {
  if (is_interrupted()) std::raise(caught_signal);
}

}  // namespace restride::cli
