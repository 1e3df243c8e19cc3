// The routing ops on the CPU, as plain loops. Segment offsets have been checked.
#pragma once

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "problems.h"

namespace megablocks::cpu {

inline int64_t begin_of(Segments segments, int64_t segment) {
  return segment == 0 ? 0 : segments.ends[segment - 1];
}

inline void run(const Cumsum& problem) {
  with_integer_type(problem.element_bytes, [&](auto zero) {
    using T = decltype(zero);
    for (int64_t row = 0; row < problem.rows; ++row) {
      const T* x = static_cast<const T*>(problem.x) + row * problem.columns;
      T* out = static_cast<T*>(problem.out) + row * problem.columns;
      uint64_t sum = 0;  // unsigned, so that overflow wraps
      for (int64_t column = 0; column < problem.columns; ++column) {
        const uint64_t before = sum;
        sum += x[column];
        out[column] = static_cast<T>(problem.inclusive ? sum : before);
      }
    }
  });
}

inline void run(const Histogram& problem) {
  std::fill_n(problem.counts, problem.rows * problem.bins, 0);
  with_integer_type(problem.element_bytes, [&](auto zero) {
    using T = decltype(zero);
    for (int64_t row = 0; row < problem.rows; ++row) {
      const T* x = static_cast<const T*>(problem.x) + row * problem.columns;
      int32_t* counts = problem.counts + row * problem.bins;
      for (int64_t column = 0; column < problem.columns; ++column) {
        if (x[column] >= 0 && x[column] < problem.bins) ++counts[x[column]];
      }
    }
  });
}

inline void run(const Indices& problem) {
  int64_t row = 0;
  for (int64_t expert = 0; expert < problem.experts.count; ++expert) {
    for (; row < problem.experts.ends[expert] / problem.block_size; ++row) {
      int16_t* out = problem.out + row * problem.columns;
      for (int64_t column = 0; column < problem.columns; ++column) {
        out[column] = static_cast<int16_t>(expert * problem.columns + column);
      }
    }
  }
}

inline void run(const Replicate& problem) {
  const Segments segments = problem.segments;
  with_integer_type(problem.element_bytes, [&](auto zero) {
    using T = decltype(zero);
    for (int64_t row = 0; row < problem.rows; ++row) {
      const T* x = static_cast<const T*>(problem.x) + row * segments.count;
      T* out = static_cast<T*>(problem.out) + row * problem.columns;
      for (int64_t segment = 0; segment < segments.count; ++segment) {
        std::fill(out + begin_of(segments, segment), out + segments.ends[segment], x[segment]);
      }
    }
  });
}

// Sums in double: one long chain of float32 additions would be less exact than the GPU's tree.
template <typename T>
void sum_segments(const SegmentSum& problem) {
  const Segments segments = problem.segments;
  for (int64_t row = 0; row < problem.rows; ++row) {
    const T* x = static_cast<const T*>(problem.x) + row * problem.columns;
    T* out = static_cast<T*>(problem.out) + row * segments.count;
    for (int64_t segment = 0; segment < segments.count; ++segment) {
      double sum = 0;
      for (int64_t i = begin_of(segments, segment); i < segments.ends[segment]; ++i) {
        sum += static_cast<double>(x[i]);
      }
      out[segment] = static_cast<T>(sum);
    }
  }
}

inline void run(const SegmentSum& problem) {
  switch (problem.type) {
    case FloatType::float16:
      return sum_segments<c10::Half>(problem);
    case FloatType::bfloat16:
      return sum_segments<c10::BFloat16>(problem);
    case FloatType::float32:
      return sum_segments<float>(problem);
    case FloatType::float64:
      return sum_segments<double>(problem);
  }
}

inline void run(const Sort& problem) {
  // With the sign bit flipped, unsigned order is signed order.
  const uint64_t sign_bit = uint64_t{1} << (8 * problem.element_bytes - 1);
  const uint64_t mask = problem.end_bit == 64 ? ~uint64_t{0} : (uint64_t{1} << problem.end_bit) - 1;
  // Ties fall to the position, which makes the order stable.
  std::vector<std::pair<uint64_t, int64_t>> order(problem.size);
  with_integer_type(problem.element_bytes, [&](auto zero) {
    using T = decltype(zero);
    const T* keys = static_cast<const T*>(problem.keys);
    for (int64_t i = 0; i < problem.size; ++i) order[i] = {(keys[i] ^ sign_bit) & mask, i};
    std::sort(order.begin(), order.end());
    for (int64_t i = 0; i < problem.size; ++i) {
      static_cast<T*>(problem.sorted_keys)[i] = keys[order[i].second];
      static_cast<T*>(problem.positions)[i] = static_cast<T>(order[i].second);
    }
  });
}

inline void run(const Route& problem) {
  run(problem.sort);
  run(problem.histogram());
  run(problem.cumsum());
}

}  // namespace megablocks::cpu
