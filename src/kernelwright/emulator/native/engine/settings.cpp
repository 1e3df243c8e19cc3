#include "engine/settings.h"

#include <dlfcn.h>

#include <chrono>
#include <cmath>
#include <fstream>

namespace emulator {
namespace {

// The file holds names and values in turn, each of which ends in a zero byte.
Settings read_settings() {
  Dl_info self;
  dladdr(reinterpret_cast<void*>(&read_settings), &self);
  const std::string library = self.dli_fname;
  std::ifstream file(library.substr(0, library.rfind('/')) + "/settings");
  Settings read;
  for (std::string name, value; getline(file, name, '\0') && getline(file, value, '\0');) {
    for (const Target& each : kTargets) {
      if (name == "arch" && value == each.arch) read.target = each;
    }
    if (name == "deadline_ms") read.deadline = std::stoull(value) / 1e3;
    if (name == "extra_time") read.extra_time = value;
    if (name == "threads") read.threads = std::stoi(value);
    if (name == "records") read.records = value;
    if (name == "none_lost") read.none_lost = value;
    if (name == "project") read.project = value;
    if (name == "decoder") read.decoder.push_back(value);
    if (name == "hiprtc") read.hiprtc.push_back(value);
    if (name == "waiver_reader") read.waiver_reader.push_back(value);
    if (name == "memory_limit") {
      read.memory_limits.push_back({std::stoull(value), value.substr(value.find(' ') + 1)});
    }
  }
  return read;
}

// By its first launch, the program may have no file descriptor to spare.
[[gnu::constructor]] void read_settings_when_loaded() { settings(); }

}  // namespace

const Settings& settings() {
  // Never destroyed: kernels are still launched while the process exits.
  static const Settings& only = *new Settings(read_settings());
  return only;
}

double seconds_left() {
  if (!settings().deadline) return INFINITY;
  double extra = 0;
  if (!settings().extra_time.empty()) std::ifstream(settings().extra_time) >> extra;
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  return settings().deadline + extra - now.count();
}

const Target& target() { return settings().target; }

}  // namespace emulator
