// A check of the tests' own. It lists the events between a fence that releases and one that
// acquires.
#pragma once

#include <utility>

#include "engine/records.h"
#include "isa/common/events.h"

namespace emulator {

struct Counting {
  void on(Wave& wave, const event::Fence& fence) { wave.is_traced = fence.releases; }
  void on(Wave& wave, const event::Step&) { note(wave, "step"); }
  void on(Wave& wave, const event::Probe&) { note(wave, "probe"); }
  void on(Wave& wave, const event::Wait& wait) {
    note(wave, "wait " + std::to_string(wait.counters));
  }
  void on(Wave& wave, const event::Load& load) {
    note(wave, "load from byte " + std::to_string(load.access.offsets[3]) + " into v" +
                   std::to_string(load.out));
  }
  void on(Wave& wave, const event::LaneGather& gather) {
    note(wave, "lane 3 reads " + std::to_string(gather.sources[3]));
  }
  void on(Wave& wave, const event::VectorCompute& compute) {
    note(wave, "write to v" + std::to_string(compute.calculations[0].out.index));
  }
  void on(Block&, const event::Barrier&) { seen += "barrier, "; }
  void on(Block&, const event::BlockEnd&) { record_note(std::exchange(seen, "")); }

  void note(const Wave& wave, const std::string& what) {
    if (wave.is_traced) seen += what + ", ";
  }
  std::string seen;
};

}  // namespace emulator
