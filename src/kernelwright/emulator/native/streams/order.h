// The order that a GPU would give to work, as vector clocks. All threads of the host count as one,
// since what they wait for among themselves cannot be seen.
#pragma once

#include <map>
#include <string>

#include "streams/streams.h"

namespace emulator::streams {

using StreamIndex = uint32_t;
constexpr StreamIndex kDefaultStream = 0;

// A stream's epoch moves on whenever something may wait for its work so far.
struct Moment {
  StreamIndex stream = kDefaultStream;
  uint64_t epoch = 0;

  bool operator==(const Moment&) const = default;
};

class Order {
 public:
  void add(StreamHandle handle, bool is_blocking);
  // Its work must have ended, since a later stream takes its index.
  void remove(StreamHandle handle);
  // The default stream, for a handle that it does not know.
  StreamIndex find(StreamHandle handle) const;
  std::string name(StreamIndex stream) const;

  // Of work that is put on the stream now.
  Moment next_moment(StreamIndex stream);
  // What would have ended, were the stream to finish what it has been given.
  VectorClock so_far(StreamIndex stream);
  void stream_waits(StreamIndex stream, const VectorClock& clock);
  void host_waits(const VectorClock& clock);
  void host_waits_for_all();

  // Whether work at that moment ends before the stream's next work starts.
  bool is_before(Moment moment, StreamIndex stream) const;
  bool has_ended(Moment moment) const;
  // Whether some work of another stream is not before this stream's next.
  bool is_any_unordered(StreamIndex stream) const;

 private:
  struct Stream {
    VectorClock clock;
    // Whether it and the default stream wait for each other.
    bool is_blocking = false;
    // In the order of creation, from 1.
    uint64_t number = 0;
    uint64_t last_work = 0;
  };

  std::vector<Stream> streams_ = {{{1}}};
  std::map<StreamHandle, StreamIndex> indexes_;
  std::vector<StreamIndex> unused_;
  uint64_t created_ = 0;
  VectorClock host_;
};

}  // namespace emulator::streams
