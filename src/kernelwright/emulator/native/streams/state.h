// What the files of this folder share.
#pragma once

#include <mutex>
#include <unordered_map>

#include "streams/history.h"

namespace emulator::streams {

struct State {
  // Recursive, so that a crash of its holder is not turned into a hang by the handler of SIGSEGV.
  std::recursive_mutex mutex;
  Order order;
  // By the start of the allocation.
  std::unordered_map<uint64_t, History> histories;

  // It knows of hipStreamPerThread too.
  StreamIndex find(StreamHandle stream);
};

State& state();

// What one piece of work did. Its uses have no moment and no origin yet.
struct Submission {
  std::vector<Use> uses;
  bool host_waits = false;
};

// Reports its races with earlier work, and remembers it for later work.
void submit(Origin origin, StreamHandle stream, Submission work);
bool may_overlap_other_work(StreamHandle stream);

}  // namespace emulator::streams
