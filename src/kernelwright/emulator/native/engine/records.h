// What a run tells the task that started it: JSON lines, added to the file that the settings name.
// Faults other than warnings are printed on stderr too.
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
constexpr char kGlobalRace[] = "global-race";
constexpr char kStreamRace[] = "stream-race";
constexpr char kUninitialised[] = "uninitialised";
constexpr char kMissingWait[] = "missing-wait";
constexpr char kInactiveLane[] = "inactive-lane";
constexpr char kUnreadError[] = "unread-error";
constexpr char kLaunchFailed[] = "launch-failed";
constexpr char kHipDiffers[] = "hip-differs";
constexpr char kOverflowedOffset[] = "overflowed-offset";
constexpr char kHiddenIndex[] = "hidden-index";
constexpr char kNegativeOffset[] = "negative-offset";
constexpr char kLargeOffset[] = "large-offset";
constexpr char kDirectLoadWait[] = "direct-load-wait";
constexpr char kWrongMask[] = "wrong-mask";
constexpr char kHang[] = "hang";
constexpr char kStackOverflow[] = "stack-overflow";
// These leave a kernel unfinished, though the project may have done nothing wrong.
constexpr char kNotEmulated[] = "not-emulated";
constexpr char kTimeout[] = "timeout";
constexpr char kNoRoom[] = "no-room";
constexpr char kEmulatorFailed[] = "emulator-failed";

struct Place {
  // What happened there, such as "the other wave's write" or "3 waves wait at a barrier".
  std::string role;
  // Addresses in that file: the instruction, then the calls that led to it.
  std::vector<uint64_t> stack;
  // The ELF file that holds the line tables. In a Stop, it is the kernel's own if left empty.
  std::string object = {};
  // For host code: a line of Python, which stands in if none of those is in the project.
  std::string script = {};
  int line = 0;
};

struct Fault {
  std::string code;
  // A clause with no capital and no full stop, such as "a write of 4 bytes is just past ...".
  std::string message;
  std::string kernel = {};
  std::optional<Dim3> block = {};
  std::optional<Dim3> thread = {};
  // The first is where the finding belongs.
  std::vector<Place> places = {};
  // Whether a sound program might do this too.
  bool is_warning = false;

  // The same for all faults of one kind at the same places.
  std::string key() const;
};

std::string to_json(const Fault& fault);

// {"kind": "fault", "code", "message", "kernel", "block", "thread", "places", "is_warning"}
void record_fault(const Fault& fault);
// How many faults, other than warnings, the calling thread has recorded.
uint64_t faults_of_thread();
// {"kind": "ran", "kernel", "library", "is_module"}, which a process writes once for each kernel.
void record_ran(const std::string& kernel, const std::string& library, bool is_module);
// {"kind": "note", "message"}: a clause that the result must repeat. Written once for each text.
void record_note(const std::string& message);

}  // namespace emulator
