// What the device files offer to host code. Needs neither a GPU toolkit's headers nor torch's.
#pragma once

#include "problems.h"

namespace megablocks::gpu {

// The caller's side of a launch, on the current device.
class Queue {
 public:
  virtual void* stream() const = 0;

  // Device memory, aligned to 256 bytes, for work that is put on the stream while the queue lives.
  virtual void* scratch(size_t bytes) = 0;

 protected:
  ~Queue() = default;
};

// Each enqueues its work without waiting for it, and throws std::runtime_error on failure.
// The output must have at least one element.
void run(const Cumsum& problem, Queue& queue);
void run(const Histogram& problem, Queue& queue);
void run(const Indices& problem, Queue& queue);
void run(const Replicate& problem, Queue& queue);
void run(const SegmentSum& problem, Queue& queue);
void run(const Sort& problem, Queue& queue);
void run(const Route& problem, Queue& queue);
void run(const GroupedGemm& problem, Queue& queue);

}  // namespace megablocks::gpu
