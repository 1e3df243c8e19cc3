#include "engine/host_calls.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "engine/block.h"
#include "engine/format.h"
#include "engine/shadow.h"
#include "engine/stop.h"

namespace emulator {
namespace {

constexpr uint64_t kPackets = 1024;
// Past this much, output is printed as it comes, and so no longer in the order of the blocks.
constexpr size_t kMaxHeldBytes = 16 << 20;

enum Service : uint32_t { kPrint = 2, kDeviceMemory = 3 };

// The first slot of each part of a printed message.
struct MessagePart {
  uint64_t is_first : 1;
  uint64_t is_last : 1;
  uint64_t : 3;
  uint64_t words : 3;
  uint64_t message : 56;
};

// Frees slot 0's memory, or else allocates slot 1's bytes. The device's malloc finds a slab's
// header by rounding an address down, so slabs are aligned to their size.
void manage_memory(uint64_t* slots) {
  constexpr uint64_t kSlabBytes = 2 << 20;
  if (slots[0]) {
    const auto allocation = allocation_at(slots[0]);
    if (allocation && allocation->shadow) allocation->shadow->settle_after_launch();
    if (allocation) release(reinterpret_cast<void*>(allocation->start));
    return;
  }
  const uint64_t alignment = slots[1] == kSlabBytes ? kSlabBytes : 1;
  const auto start = reinterpret_cast<uint64_t>(allocate(slots[1] + alignment - 1, Space::heap));
  slots[0] = (start + alignment - 1) & -alignment;
}

}  // namespace

// As ROCm's device library lays it out. Its two stacks are lists of packets, linked by index.
struct HostCalls::Buffer {
  struct Header {
    uint64_t next;
    Mask lanes;
    uint32_t service;
    uint32_t is_waiting;
  };
  using Payload = uint64_t[kLanes][8];

  Header* first_header;
  Payload* first_payload;
  void* doorbell;
  uint64_t free_stack;
  uint64_t ready_stack;
  uint64_t index_mask;

  uint64_t signal[8];
  Header headers[kPackets];
  Payload payloads[kPackets];
};

// calloc leaves the payloads' pages untouched until they are used.
HostCalls::HostCalls() : buffer_(static_cast<Buffer*>(std::calloc(1, sizeof(Buffer))), std::free) {
  if (!buffer_) throw std::bad_alloc();
}

uint64_t HostCalls::reset() {
  Buffer& buffer = *buffer_;
  buffer.first_header = buffer.headers;
  buffer.first_payload = buffer.payloads;
  buffer.doorbell = buffer.signal;
  buffer.index_mask = kPackets - 1;
  buffer.ready_stack = 0;
  // Index 0 ends a list.
  buffer.free_stack = 1;
  for (uint64_t index = 1; index < kPackets; ++index) {
    buffer.headers[index].next = (index + 1) % kPackets;
  }
  messages_.clear();
  return memory().start;
}

Allocation HostCalls::memory() const {
  return {reinterpret_cast<uint64_t>(buffer_.get()), sizeof(Buffer)};
}

bool HostCalls::has_requests() const { return buffer_->ready_stack; }

bool HostCalls::serve(const Wave& wave) {
  const uint64_t first = std::exchange(buffer_->ready_stack, 0);
  for (uint64_t packet = first; packet;) {
    Buffer::Header& header = buffer_->headers[packet % kPackets];
    for (const int lane : lanes_of(header.lanes)) {
      uint64_t* slots = buffer_->payloads[packet % kPackets][lane];
      if (header.service == kPrint) {
        continue_message(wave, slots);
      } else if (header.service == kDeviceMemory) {
        manage_memory(slots);
      } else {
        refuse(wave, "host service " + std::to_string(header.service));
      }
    }
    header.is_waiting = 0;
    packet = header.next;
  }
  return first != 0;
}

void HostCalls::continue_message(const Wave& wave, uint64_t* slots) {
  MessagePart& part = *reinterpret_cast<MessagePart*>(slots);
  if (part.is_first) part.message = ++last_message_;
  part.is_first = false;
  std::vector<uint64_t>& words = messages_[part.message];
  words.insert(words.end(), slots + 1, slots + 1 + part.words);
  if (!part.is_last) return;

  const std::vector<uint64_t> message = std::move(words);
  messages_.erase(part.message);
  if (message.empty()) return;
  if (printed_bytes_ > kMaxHeldBytes) {
    print_in_order(printed_, UINT64_MAX);
    printed_.clear();
    printed_bytes_ = 0;
  }
  const bool is_error = message[0] & 1;
  printed_.push_back({wave.block->number(), is_error, format(std::span(message).subspan(1))});
  slots[0] = printed_.back().text.size();
  printed_bytes_ += slots[0] + sizeof(Printed);
}

std::string HostCalls::last_error(uint64_t block) const {
  for (auto each = printed_.rbegin(); each != printed_.rend(); ++each) {
    if (each->block == block && each->is_error) return each->text.substr(0, each->text.find('\n'));
  }
  return "";
}

void HostCalls::take_output(std::vector<Printed>& all) {
  std::ranges::move(printed_, std::back_inserter(all));
  printed_.clear();
  printed_bytes_ = 0;
}

void print_in_order(std::vector<Printed>& printed, uint64_t last_block) {
  if (printed.empty()) return;
  std::ranges::stable_sort(printed, {}, &Printed::block);
  for (const auto& [block, is_error, text] : printed) {
    if (block <= last_block) std::fwrite(text.data(), 1, text.size(), is_error ? stderr : stdout);
  }
  std::fflush(stdout);
}

}  // namespace emulator
