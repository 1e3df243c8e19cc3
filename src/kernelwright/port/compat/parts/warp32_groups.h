// The cooperative groups that lie within a warp. HIP's span 64 lanes, give 64-bit masks, and trap
// if one of their lanes has exited.
#ifndef USE_ROCM
#define warp32_thread_block_tile thread_block_tile
#define warp32_coalesced_group coalesced_group
#define warp32_coalesced_threads coalesced_threads
#define warp32_tiled_partition tiled_partition
#define warp32_binary_partition binary_partition
#define warp32_labeled_partition labeled_partition
#elif defined(__HIPCC__)
#include <hip/hip_cooperative_groups.h>
namespace warp32_detail {
// `Group` gives its `lanes()`, and turns a mask of lanes into one of `ranks()`.
template <typename Group>
struct Votes {
  __device__ unsigned ballot(int predicate) const {
    return self().ranks(vote(self().lanes(), predicate));
  }
  __device__ int any(int predicate) const { return vote(self().lanes(), predicate) != 0; }
  __device__ int all(int predicate) const { return vote(self().lanes(), !predicate) == 0; }
  template <typename T>
  __device__ unsigned match_any(T value) const {
    return self().ranks(warp32_match_any_sync(self().lanes(), value));
  }
  template <typename T>
  __device__ unsigned match_all(T value, int& all_equal) const {
    return self().ranks(warp32_match_all_sync(self().lanes(), value, &all_equal));
  }

 private:
  __device__ const Group& self() const { return static_cast<const Group&>(*this); }
};
}  // namespace warp32_detail

namespace cooperative_groups {
template <unsigned Size, typename Parent = void>
class warp32_thread_block_tile
    : public tiled_group,
      public warp32_detail::Votes<warp32_thread_block_tile<Size, Parent> > {
  static_assert(Size <= 32 && (Size & (Size - 1)) == 0,
                "On ROCm a tile is a power of two up to 64.");
  unsigned rank_, count_;

 public:
  __device__ warp32_thread_block_tile(unsigned rank, unsigned count)
      : tiled_group(Size), rank_(rank), count_(count) {}
  template <typename Other>
  __device__ warp32_thread_block_tile(const warp32_thread_block_tile<Size, Other>& tile)
      : warp32_thread_block_tile(tile.meta_group_rank(), tile.meta_group_size()) {}

  __host__ __device__ static constexpr unsigned size() { return Size; }
  __host__ __device__ static constexpr unsigned num_threads() { return Size; }
  __device__ static unsigned thread_rank() { return warp32_detail::lane() & (Size - 1); }
  __device__ static void sync() { warp32_syncwarp(); }
  __device__ unsigned meta_group_rank() const { return rank_; }
  __device__ unsigned meta_group_size() const { return count_; }
  __device__ static unsigned lanes() { return ~0u >> (32 - Size) << warp32_detail::first(Size); }
  __device__ static unsigned ranks(unsigned mask) { return mask >> warp32_detail::first(Size); }

  template <typename T>
  __device__ T shfl(__attribute__((maybe_undef)) T value, int source) const {
    return warp32_detail::read(value, warp32_detail::indexed(source, Size));
  }
  template <typename T>
  __device__ T shfl_up(__attribute__((maybe_undef)) T value, unsigned delta) const {
    return warp32_detail::read(value, warp32_detail::up(delta, Size));
  }
  template <typename T>
  __device__ T shfl_down(__attribute__((maybe_undef)) T value, unsigned delta) const {
    return warp32_detail::read(value, warp32_detail::down(delta, Size));
  }
  template <typename T>
  __device__ T shfl_xor(__attribute__((maybe_undef)) T value, unsigned bits) const {
    return warp32_detail::read(value, warp32_detail::butterfly(bits, Size));
  }
};

// A tile of two warps is a whole wavefront, as HIP's own is.
template <typename Parent>
class warp32_thread_block_tile<64, Parent> : public thread_block_tile<64, Parent> {
 public:
  template <typename Other>
  __device__ warp32_thread_block_tile(const thread_block_tile<64, Other>& tile)
      : thread_block_tile<64, Parent>(tile) {}
};

class warp32_coalesced_group : public coalesced_group,
                               public warp32_detail::Votes<warp32_coalesced_group> {
  using Votes = warp32_detail::Votes<warp32_coalesced_group>;
  unsigned lanes_, rank_, count_;

  // The thread's own lane, if no member has that rank.
  __device__ int lane_of(long long rank) const {
    if (rank < 0 || rank >= size()) return warp32_detail::lane();
    unsigned rest = lanes_;
    for (int skipped = 0; skipped < rank; ++skipped) rest &= rest - 1;
    return __builtin_ctz(rest);
  }

 public:
  __device__ warp32_coalesced_group(unsigned lanes, unsigned rank, unsigned count)
      : coalesced_group(static_cast<unsigned long long>(lanes) << (__lane_id() & 32)),
        lanes_(lanes),
        rank_(rank),
        count_(count) {
    // HIP leaves this 0, which a function that takes any thread_group would then see.
#if HIP_VERSION_MAJOR >= 7
    _num_threads = __popc(lanes);
#else
    _size = __popc(lanes);
#endif
  }

  using Votes::all;
  using Votes::any;
  using Votes::ballot;
  using Votes::match_all;
  using Votes::match_any;
  __device__ unsigned size() const { return __popc(lanes_); }
  __device__ unsigned num_threads() const { return size(); }
  __device__ unsigned thread_rank() const {
    return __popc(lanes_ & ((1u << warp32_detail::lane()) - 1));
  }
  __device__ void sync() const { warp32_syncwarp(); }
  __device__ unsigned meta_group_rank() const { return rank_; }
  __device__ unsigned meta_group_size() const { return count_; }
  __device__ unsigned lanes() const { return lanes_; }
  __device__ unsigned ranks(unsigned mask) const {
    unsigned packed = 0, rank = 0;
    for (unsigned rest = lanes_; rest; rest &= rest - 1)
      packed |= !!(mask & rest & -rest) << rank++;
    return packed;
  }

  template <typename T>
  __device__ T shfl(__attribute__((maybe_undef)) T value, unsigned source) const {
    return warp32_detail::read(value, lane_of(source % size()));
  }
  template <typename T>
  __device__ T shfl_up(__attribute__((maybe_undef)) T value, unsigned delta) const {
    return warp32_detail::read(value, lane_of(0ll + thread_rank() - delta));
  }
  template <typename T>
  __device__ T shfl_down(__attribute__((maybe_undef)) T value, unsigned delta) const {
    return warp32_detail::read(value, lane_of(0ll + thread_rank() + delta));
  }
};

__device__ inline warp32_coalesced_group warp32_coalesced_threads() {
  return {warp32_detail::vote(~0u, true), 0, 1};
}
template <unsigned Size, typename Parent>
__device__ warp32_thread_block_tile<Size, Parent> warp32_tiled_partition(const Parent& parent) {
  if constexpr (Size == 64) {
    return tiled_partition<Size>(parent);
  } else {
    return {parent.thread_rank() / Size, (parent.size() + Size - 1) / Size};
  }
}
__device__ inline thread_group warp32_tiled_partition(const thread_group& parent, unsigned size) {
  return tiled_partition(parent, size);
}
__device__ inline warp32_coalesced_group warp32_tiled_partition(
    const warp32_coalesced_group& parent, unsigned size) {
  const unsigned rank = parent.thread_rank() / size;
  return {warp32_detail::match(parent.lanes(), rank), rank, (parent.size() + size - 1) / size};
}
template <typename Group>
__device__ warp32_coalesced_group warp32_binary_partition(const Group& parent, bool predicate) {
  const unsigned ayes = warp32_detail::vote(parent.lanes(), predicate);
  if (ayes == 0 || ayes == parent.lanes()) return {parent.lanes(), 0, 1};
  return {predicate ? ayes : ayes ^ parent.lanes(), predicate, 2};
}
template <typename Group, typename Label>
__device__ warp32_coalesced_group warp32_labeled_partition(const Group& parent, Label label) {
  const unsigned peers = warp32_detail::match(parent.lanes(), label), leader = peers & -peers;
  const unsigned leaders =
      warp32_detail::vote(parent.lanes(), leader == 1u << warp32_detail::lane());
  return {peers, __popc(leaders & (leader - 1)) + 0u, __popc(leaders) + 0u};
}

// Both combine the values in CUDA's order, on which a sum of floats depends.
template <unsigned Size, typename Parent, typename T, typename Operation>
__device__ auto reduce(const warp32_thread_block_tile<Size, Parent>& tile, T value,
                       Operation operation) {
  auto result = static_cast<decltype(operation(value, value))>(value);
  for (unsigned step = Size / 2; step; step /= 2) {
    result = operation(result, tile.shfl_xor(result, step));
  }
  return result;
}
template <typename T, typename Operation>
__device__ auto reduce(const warp32_coalesced_group& group, T value, Operation operation) {
  if (group.size() == 32) return reduce(warp32_thread_block_tile<32>(0, 1), value, operation);
  auto result = static_cast<decltype(operation(value, value))>(value);
  for (unsigned step = 1; step < group.size(); step *= 2) {
    const auto below = group.shfl_up(result, step);
    if (step <= group.thread_rank()) result = operation(result, below);
  }
  return group.shfl(result, group.size() - 1);
}
}  // namespace cooperative_groups
#endif
