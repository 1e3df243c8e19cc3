// A value that one block posts and others wait for, within one launch.
//
// A block may wait only for one that is known to be running: no GPU promises to start blocks in the
// order of their indices.
#pragma once

#include "device/runtime.h"

namespace megablocks::gpu {

#if defined(__HIPCC__)

__device__ inline uint64_t load_from_device(const uint64_t* word) {
  return __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

__device__ inline void store_for_device(uint64_t* word, uint64_t value) {
  __hip_atomic_store(word, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

#else

__device__ inline uint64_t load_from_device(const volatile uint64_t* word) { return *word; }
__device__ inline void store_for_device(volatile uint64_t* word, uint64_t value) { *word = value; }

#endif

// Must start as zeros. Each word holds 32 bits of the value beside a flag, so no fence is needed.
template <typename Unsigned>
struct Mailbox {
  static constexpr int kWords = sizeof(Unsigned) / sizeof(uint32_t);
  static constexpr uint64_t kPosted = uint64_t{1} << 32;
  uint64_t words[kWords];

  __device__ void post(uint64_t value) {
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      store_for_device(words + i, kPosted | static_cast<uint32_t>(value >> 32 * i));
    }
  }

  __device__ Unsigned wait() const {
    uint64_t value, flags;
    do {
      value = 0;
      flags = kPosted;
#pragma unroll
      for (int i = 0; i < kWords; ++i) {
        const uint64_t word = load_from_device(words + i);
        value |= (word % kPosted) << 32 * i;
        flags &= word;
      }
    } while (flags == 0);
    return static_cast<Unsigned>(value);
  }
};

}  // namespace megablocks::gpu
