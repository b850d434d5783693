#pragma once

namespace restride::cli {

/// From now on SIGINT, SIGTERM and SIGHUP let the job remove its unfinished outputs first. The same
/// signal a second time ends the process at once.
void catch_interrupts();

bool is_interrupted();

/// Throws kCancelled after such a signal.
void check_interrupted();

/// Ends the process by the signal that it caught, if any, so that a shell loop stops too.
void die_if_interrupted();

}  // namespace restride::cli
