// A second stream, on which one kernel can fill the GPU while another's last blocks finish.
#pragma once

#include "device/runtime.h"

namespace megablocks::gpu {

class SideStream {
 public:
  explicit SideStream(Stream main) : main_(main) {
    int priority = 0;
    check(GPU_API(StreamGetPriority)(main, &priority), "reading a stream's priority");
    check(GPU_API(StreamCreateWithPriority)(&side_, GPU_API(StreamNonBlocking), priority),
          "creating a stream");
    check(GPU_API(EventCreateWithFlags)(&event_, GPU_API(EventDisableTiming)), "creating an event");
  }
  SideStream(const SideStream&) = delete;
  SideStream& operator=(const SideStream&) = delete;

  // What `work` puts on the side stream runs after the main stream's earlier work and before its
  // later work. That holds after an error too, since scratch memory then goes back to the caller.
  template <typename Work>
  void run(Work work) {
    order(main_, side_);
    try {
      work(side_);
    } catch (...) {
      order(side_, main_);
      throw;
    }
    order(side_, main_);
  }

 private:
  void order(Stream first, Stream then) {
    check(GPU_API(EventRecord)(event_, first), "recording an event");
    check(GPU_API(StreamWaitEvent)(then, event_, 0), "waiting for an event");
  }

  Stream main_;
  Stream side_ = nullptr;
  GPU_API(Event_t) event_ = nullptr;
};

}  // namespace megablocks::gpu
