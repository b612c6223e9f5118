// What the user is told about a launch. Each "line 7" in a message becomes that call's file and line.
#pragma once

#include <exception>
#include <string>
#include <string_view>

#include "base/quantities.hpp"
#include "device/session.hpp"

namespace cubesim::ascendc {

/// The device's. A program that has not called aclInit may have none yet, and then it is made from the environment.
device::Session& session();

/// Names the launch that errors are about from now on.
void set_current_launch(std::string_view kernel, Count line);

/// Prints the error and ends the process, since most programs ignore what a wait for the stream returns. `line` and
/// `core` say where it arose, unless it says so itself.
[[noreturn]] void stop(const std::exception& error, Count line = 0, std::string_view core = "");

/// Each prints a message once for its line, whatever the numbers in it.
void warn_at(Count line, std::string_view message);
void note_at(Count line, std::string_view message);

/// About a mistake that a device lets through: a warning, or under CUBESIM_STRICT a ProgramError.
void complain_at(Count line, std::string_view message);

/// "kernel.asc:12"
std::string place_of(Count line);

}  // namespace cubesim::ascendc
