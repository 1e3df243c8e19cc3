// What the task tells a run. run_folder.py writes it beside the link through which this library is
// loaded, since the program under test may do anything to its environment.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/target.h"

namespace emulator {

struct MemoryLimit {
  uint64_t bytes;
  // The folder of the cgroup that has this limit.
  std::string group;
};

struct Settings {
  Target target = kTargets[0];
  // The Unix time at which a kernel that is still running is stopped, or 0.
  double deadline = 0;
  // A file with seconds to add to that, which grow while the task builds what the program loads.
  std::string extra_time;
  // The most threads that run a kernel, or 0 for one on each core.
  int threads = 0;
  // The file of records, and one that is removed if a record cannot be written.
  std::string records;
  std::string none_lost;
  // The project's folder, with links resolved. It is empty if there is no project.
  std::string project;
  // The command that starts decode.py.
  std::vector<std::string> decoder;
  // The command that starts hiprtc/compiling.py. It is empty if the toolchain has no hipRTC.
  std::vector<std::string> hiprtc;
  // The command that starts waivers.py. It is empty if there is no project.
  std::vector<std::string> waiver_reader;
  std::vector<MemoryLimit> memory_limits;
};

const Settings& settings();
// Until the deadline, with any extra time. Infinite if there is none.
double seconds_left();

}  // namespace emulator
