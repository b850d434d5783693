#pragma once

#include <span>
#include <string>

#include "client/cli/arguments/flags.h"

namespace restride::cli {

class Route;

struct Command {
  const char* name;
  CommandBit bit;
  const char* summary;
  /// What the help calls its arguments; null if it takes none.
  const char* argument_name;
  const char* argument_help;
  const char* examples;
  /// Returns the exit status.
  int (*run)(const Invocation&, const Route&);
};

/// Fills `invocation` and returns the command, or prints the help or version and returns null.
/// Throws kInvalidRequest.
const Command* parse_command_line(int argc, const char* const* argv,
                                  std::span<const Command> commands, Invocation& invocation);

}  // namespace restride::cli
