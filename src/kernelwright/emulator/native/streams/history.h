// The uses of one allocation that may not have ended yet.
#pragma once

#include "engine/memory.h"
#include "streams/byte_set.h"
#include "streams/order.h"

namespace emulator::streams {

enum class Kind : uint8_t {
  write,
  // A kernel's store of the value that is there. Once checked, it is kept as a write.
  rewrite,
  // An atomic update, or a volatile or atomic store.
  atomic,
  read,
  // A volatile or atomic load.
  poll,
};

// What work is, and where the program asked for it.
struct Origin {
  // Or else it has a name.
  const Kernel* kernel;
  std::string name;
  CallSite site;
  // Whether it is on the default stream while torch's current stream is another.
  bool ignores_torch_stream = false;

  auto operator<=>(const Origin&) const = default;
};

struct Use {
  Allocation allocation;
  Kind kind;
  ByteSet bytes;
  // Whether only some of the bytes were used, and it is not known which.
  bool is_partial = false;
  // Whether it is by a kernel that ran a fence.
  bool has_fence = false;
  // Whether it was of a freed tensor, whose block torch would have given to this one.
  bool is_inherited = false;
  Moment moment = {};
  const Origin* origin = nullptr;

  bool is_write() const { return kind != Kind::read && kind != Kind::poll; }
  // Whether the two certainly have a byte in common.
  bool meets(const Use& other) const;
};

class History {
 public:
  // Its stream must not have waited for anything since.
  void add(Use use, const Order& order);
  // Says whether there were any.
  bool drop_ended(const Order& order);

  // The oldest is first.
  std::vector<Use> uses;

 private:
  void keep_short(const Use& newest);
};

}  // namespace emulator::streams
