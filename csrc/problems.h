// Each op's arguments once they are checked: dense row-major buffers and their sizes.
// The CPU and GPU kernels take the same descriptions. No output overlaps another buffer.
#pragma once

#include <cstddef>
#include <cstdint>

namespace megablocks {

enum class FloatType { float16, bfloat16, float32, float64 };

constexpr size_t size_of(FloatType type) {
  return type == FloatType::float64 ? 8 : type == FloatType::float32 ? 4 : 2;
}

// Calls `function` with a zero of the signed integer type that is `bytes` wide: 2, 4 or 8.
template <typename Function>
void with_integer_type(size_t bytes, Function function) {
  switch (bytes) {
    case 2:
      return function(int16_t{});
    case 4:
      return function(int32_t{});
    default:
      return function(int64_t{});
  }
}

// Consecutive ranges that start at 0, given by where each one ends.
struct Segments {
  const int32_t* ends;
  int64_t count;
};

struct Cumsum {
  const void* x;  // [rows, columns]
  void* out;      // [rows, columns]; may be `x` itself
  size_t element_bytes;
  int64_t rows;
  int64_t columns;
  bool inclusive;
};

struct Histogram {
  const void* x;    // [rows, columns]
  int32_t* counts;  // [rows, bins]
  size_t element_bytes;
  int64_t rows;
  int64_t columns;
  int64_t bins;
};

struct Indices {
  Segments experts;  // in tokens
  int16_t* out;      // [rows, columns], in blocks
  int64_t block_size;
  int64_t rows;
  int64_t columns;
};

struct Replicate {
  const void* x;  // [rows, segments.count]
  void* out;      // [rows, columns]
  size_t element_bytes;
  Segments segments;
  int64_t rows;
  int64_t columns;
};

struct SegmentSum {
  const void* x;  // [rows, columns]
  void* out;      // [rows, segments.count]
  FloatType type;
  Segments segments;
  int64_t rows;
  int64_t columns;
};

struct Sort {
  const void* keys;  // all three are [size], of one integer type
  void* sorted_keys;
  void* positions;
  size_t element_bytes;
  int64_t size;
  int end_bit;
};

// A sort by expert id, with the histogram of the ids and its running sums.
struct Route {
  Sort sort;        // over as many bits as the largest expert id has
  int32_t* counts;  // [experts]
  int32_t* ends;    // [experts]
  int64_t experts;

  Histogram histogram() const {
    return {sort.keys, counts, sort.element_bytes, /*rows=*/1, sort.size, experts};
  }
  Cumsum cumsum() const {
    return {counts, ends, sizeof(int32_t), /*rows=*/1, experts, /*inclusive=*/true};
  }
};

enum class GemmMode {
  plain,    // a [tokens, k], b [groups, k, n], c [tokens, n]
  trans_b,  // a [tokens, k], b [groups, n, k], c [tokens, n]
  trans_a,  // a [tokens, k], b [tokens, n],    c [groups, k, n]
};

struct GroupedGemm {
  const void* a;
  const void* b;
  void* c;
  FloatType type;
  GemmMode mode;
  const int64_t* group_sizes;  // in host memory; they add up to the number of tokens
  int64_t groups;
  int k;  // at least 1, as is n
  int n;
};

}  // namespace megablocks
