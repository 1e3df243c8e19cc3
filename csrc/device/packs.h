// Neighbouring values that a thread moves in one access, where their address allows it.
#pragma once

#include "device/runtime.h"

namespace megablocks::gpu {

constexpr int kPackBytes = 16;

template <typename T>
constexpr int kFullWidth = kPackBytes / sizeof(T);

template <typename T, int Width = kFullWidth<T>, int AlignedTo = Width>
struct alignas(sizeof(T) * AlignedTo) Pack {
  T values[Width];
};

inline bool rows_are_whole_packs(const void* first_row, size_t row_bytes) {
  return (reinterpret_cast<uintptr_t>(first_row) | row_bytes) % kPackBytes == 0;
}

}  // namespace megablocks::gpu
