#include "streams/order.h"

namespace emulator::streams {
namespace {

void join(VectorClock& clock, const VectorClock& other) {
  if (clock.size() < other.size()) clock.resize(other.size());
  for (size_t index = 0; index < other.size(); ++index) {
    clock[index] = std::max(clock[index], other[index]);
  }
}

bool covers(const VectorClock& clock, Moment moment) {
  return moment.epoch <= (moment.stream < clock.size() ? clock[moment.stream] : 0);
}

}  // namespace

void Order::add(StreamHandle handle, bool is_blocking) {
  if (unused_.empty()) {
    unused_.push_back(streams_.size());
    streams_.push_back({VectorClock(streams_.size() + 1)});
    streams_.back().clock.back() = 1;
  }
  const StreamIndex index = indexes_[handle] = unused_.back();
  unused_.pop_back();
  streams_[index].is_blocking = is_blocking;
  streams_[index].number = ++created_;
}

void Order::remove(StreamHandle handle) {
  const auto found = indexes_.extract(handle);
  if (!found) return;
  streams_[found.mapped()].is_blocking = false;
  unused_.push_back(found.mapped());
}

StreamIndex Order::find(StreamHandle handle) const {
  const auto found = indexes_.find(handle);
  return found == indexes_.end() ? kDefaultStream : found->second;
}

std::string Order::name(StreamIndex stream) const {
  if (stream == kDefaultStream) return "the default stream";
  return "stream " + std::to_string(streams_[stream].number);
}

Moment Order::next_moment(StreamIndex stream) {
  if (streams_[stream].is_blocking) stream_waits(stream, so_far(kDefaultStream));
  for (StreamIndex other = 1; stream == kDefaultStream && other < streams_.size(); ++other) {
    if (streams_[other].is_blocking) stream_waits(stream, so_far(other));
  }
  return {stream, streams_[stream].last_work = streams_[stream].clock[stream]};
}

VectorClock Order::so_far(StreamIndex stream) {
  VectorClock clock = streams_[stream].clock;
  ++streams_[stream].clock[stream];
  return clock;
}

void Order::stream_waits(StreamIndex stream, const VectorClock& clock) {
  join(streams_[stream].clock, clock);
}

void Order::host_waits(const VectorClock& clock) { join(host_, clock); }

void Order::host_waits_for_all() {
  host_.resize(streams_.size());
  for (StreamIndex each = 0; each < streams_.size(); ++each) {
    host_[each] = streams_[each].clock[each]++;
  }
}

bool Order::is_before(Moment moment, StreamIndex stream) const {
  return has_ended(moment) || covers(streams_[stream].clock, moment);
}

bool Order::has_ended(Moment moment) const { return covers(host_, moment); }

bool Order::is_any_unordered(StreamIndex stream) const {
  for (StreamIndex other = 0; other < streams_.size(); ++other) {
    if (!is_before({other, streams_[other].last_work}, stream)) return true;
  }
  return false;
}

}  // namespace emulator::streams
