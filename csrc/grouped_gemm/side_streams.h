// Streams that work beside the caller's, so that products too small to fill the GPU overlap.
#pragma once

#include <array>

#include "device/runtime.h"

namespace megablocks::gpu {

// Its streams and event are never destroyed: make one for each device, and keep it.
class SideStreams {
 public:
  static constexpr int kCount = 3;

  SideStreams() {
    check(GPU_API(EventCreateWithFlags)(&event_, GPU_API(EventDisableTiming)), "creating an event");
    for (Stream& stream : streams_) {
      check(GPU_API(StreamCreateWithFlags)(&stream, GPU_API(StreamNonBlocking)),
            "creating a stream");
    }
  }

  Stream operator[](int index) const { return streams_[index]; }

  // Makes the side streams wait for all that `main` holds so far.
  void fork_from(Stream main) {
    record(main);
    for (Stream stream : streams_) wait(stream);
  }

  // Makes `main` wait for all that the side streams hold so far.
  void join_into(Stream main) {
    for (Stream stream : streams_) {
      record(stream);
      wait(main);
    }
  }

 private:
  void record(Stream stream) { check(GPU_API(EventRecord)(event_, stream), "recording an event"); }

  void wait(Stream stream) {
    check(GPU_API(StreamWaitEvent)(stream, event_, 0), "waiting for an event");
  }

  std::array<Stream, kCount> streams_{};
  GPU_API(Event_t) event_{};
};

}  // namespace megablocks::gpu
