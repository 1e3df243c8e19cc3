// The records through which hardware starts a kernel. LLVM's AMDGPUUsage page defines them.
#pragma once

#include <cstdint>

namespace emulator {

struct Descriptor {
  uint32_t shared_bytes;
  uint32_t private_bytes;
  uint32_t argument_bytes;
  uint32_t : 32;
  int64_t entry_offset;
  uint32_t unused[6];

  uint32_t register_blocks : 6;
  uint32_t : 6;
  uint32_t float_mode : 8;
  uint32_t : 3;
  uint32_t is_ieee : 1;
  uint32_t : 8;

  uint32_t : 1;
  uint32_t user_scalars : 5;
  uint32_t : 1;
  // One bit for each of x, y and z.
  uint32_t wants_block_ids : 3;
  uint32_t : 1;
  // 0 for x alone, 1 for x and y, 2 for all three.
  uint32_t last_thread_id : 2;
  uint32_t : 19;

  uint32_t wants_private_buffer : 1;
  uint32_t wants_packet : 1;
  uint32_t wants_queue : 1;
  uint32_t wants_arguments : 1;
  uint32_t wants_dispatch_id : 1;
  uint32_t wants_flat_scratch : 1;
  uint32_t wants_private_bytes : 1;
  uint32_t : 9;
  uint32_t preloaded_words : 7;
  uint32_t first_preloaded_word : 9;
  uint32_t : 32;
};
static_assert(sizeof(Descriptor) == 64);

struct DispatchPacket {
  uint16_t header;
  uint16_t dimensions;
  uint16_t block[3];
  uint16_t : 16;
  uint32_t threads[3];
  uint32_t private_bytes;
  uint32_t shared_bytes;
  uint64_t descriptor;
  uint64_t arguments;
  uint64_t unused[2];
};
static_assert(sizeof(DispatchPacket) == 64);

// In a buffer descriptor's last word: each lane has its own part of the buffer.
constexpr uint32_t kPerLaneBuffer = 1 << 23;

}  // namespace emulator
