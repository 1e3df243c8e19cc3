// What a run tells the task that started it: JSON lines, added to the file that the settings name.
// Faults are printed on stderr too.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace emulator {

using Dim3 = std::array<uint32_t, 3>;

// The codes of faults, for which findings.py has the text.
constexpr char kOutOfBounds[] = "out-of-bounds";
constexpr char kSharedRace[] = "shared-race";
constexpr char kUninitialised[] = "uninitialised";
constexpr char kLaunchFailed[] = "launch-failed";
constexpr char kHang[] = "hang";
// These leave a kernel unfinished, though the project may have done nothing wrong.
constexpr char kNotEmulated[] = "not-emulated";
constexpr char kTimeout[] = "timeout";
constexpr char kNoRoom[] = "no-room";
constexpr char kEmulatorFailed[] = "emulator-failed";

struct Place {
  // What happened there, such as "the other wave's write" or "3 waves wait at a barrier".
  std::string role;
  // Addresses in the code object's file: the instruction, then the calls that led to it.
  std::vector<uint64_t> stack;
};

struct Fault {
  std::string code;
  // A clause with no capital and no full stop, such as "a write of 4 bytes is just past ...".
  std::string message;
  std::string kernel = {};
  std::optional<Dim3> block = {};
  std::optional<Dim3> thread = {};
  // The code object's file, which holds the line tables.
  std::string object = {};
  // The first is where the finding belongs.
  std::vector<Place> places = {};
};

// {"kind": "fault", "code", "message", "kernel", "block", "thread", "code_object", "places"}
void record_fault(const Fault& fault);
// {"kind": "ran", "kernel", "library"}, which a process writes once for each kernel.
void record_ran(const std::string& kernel, const std::string& library);
// {"kind": "note", "message"}: a clause that the result must repeat. Written once for each text.
void record_note(const std::string& message);

}  // namespace emulator
