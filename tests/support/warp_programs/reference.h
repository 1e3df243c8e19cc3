// CUDA on the CPU, as NVIDIA's programming guide and its PTX manual describe warps. Each thread
// runs alone until it must wait for others. What the manuals leave undefined ends the process.
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#define __global__
#define __device__
#define __shared__ static

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
inline dim3 threadIdx, blockIdx, blockDim;
constexpr int warpSize = 32;

namespace reference {
using Bits = unsigned long long;

// What the lanes of a warp brought to one call.
struct Meeting {
  unsigned present = 0;
  Bits values[32] = {};
};

struct Thread {
  ucontext_t context;
  std::vector<char> stack = std::vector<char>(1 << 16);
  bool has_exited = false;
  // Empty while it can run.
  std::string waits_at;
  unsigned mask = 0;
  Bits value = 0;
  Meeting meeting;
};

inline std::vector<Thread> threads;
inline unsigned current;
inline ucontext_t scheduler;
inline std::function<void()> kernel;

inline void require(bool holds, const char* what) {
  if (!holds) std::fprintf(stderr, "undefined: %s\n", what), std::abort();
}
inline int lane() { return current % 32; }
inline void yield() { swapcontext(&threads[current].context, &scheduler); }

// Waits until each lane of the mask has exited, or has called the same operation with that mask.
inline Meeting meet(const char* operation, unsigned mask, Bits value) {
  require(mask >> lane() & 1, "a lane is not in its own mask");
  Thread& self = threads[current];
  self.waits_at = operation, self.mask = mask, self.value = value;
  yield();
  return self.meeting;
}

inline bool release(unsigned waiter) {
  const Thread self = {{}, {}, false, threads[waiter].waits_at, threads[waiter].mask};
  const bool is_barrier = self.waits_at == "barrier";
  const unsigned first = is_barrier ? 0 : waiter / 32 * 32;
  const unsigned end = std::min<unsigned>(threads.size(), is_barrier ? ~0u : first + 32);
  std::vector<Thread*> members;
  Meeting meeting;
  for (unsigned i = first; i < end; ++i) {
    if (threads[i].has_exited || !(self.mask >> i % 32 & 1)) continue;
    if (threads[i].waits_at != self.waits_at || threads[i].mask != self.mask) return false;
    members.push_back(&threads[i]);
    meeting.present |= 1u << i % 32, meeting.values[i % 32] = threads[i].value;
  }
  for (Thread* member : members) member->waits_at.clear(), member->meeting = meeting;
  return true;
}

inline void run_block() {
  for (Thread& thread : threads) {
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack.data(), 0, thread.stack.size()};
    thread.context.uc_link = &scheduler;
    thread.has_exited = false;
    makecontext(&thread.context, [] { kernel(), threads[current].has_exited = true; }, 0);
  }
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    for (current = 0; current < threads.size(); ++current) {
      if (threads[current].has_exited) continue;
      if (!threads[current].waits_at.empty() && !release(current)) continue;
      const unsigned row = current / blockDim.x;
      threadIdx = dim3(current % blockDim.x, row % blockDim.y, row / blockDim.y);
      swapcontext(&scheduler, &threads[current].context);
      has_moved = true;
    }
  }
  for (Thread& thread : threads) require(thread.has_exited, "a deadlock");
}

template <typename Kernel, typename... Arguments>
void launch(Kernel function, unsigned blocks, dim3 block, Arguments... arguments) {
  kernel = [=] { function(arguments...); };
  blockDim = block;
  threads.resize(block.x * block.y * block.z);
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) run_block();
}

template <typename T>
Bits bits_of(T value) {
  Bits bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

enum Mode { up, down, bfly, idx };

// PTX's shfl.sync, with the operand `c` that CUDA makes of a width.
template <typename T>
T shuffle(Mode mode, unsigned mask, T value, int b, int width) {
  const int segment = (32 - width) & 31, clamp = mode == up ? 0 : 31;
  const int least = lane() & segment, most = least | (clamp & ~segment);
  b &= 31;
  const int wanted[] = {lane() - b, lane() + b, lane() ^ b, least | (b & ~segment)};
  const bool is_valid = mode == up ? wanted[mode] >= most : wanted[mode] <= most;
  const int source = is_valid ? wanted[mode] : lane();
  const char* names[] = {"shfl.up", "shfl.down", "shfl.bfly", "shfl.idx"};
  const Meeting meeting = meet(names[mode], mask, bits_of(value));
  require(meeting.present >> source & 1, "a shuffle reads a lane that takes no part");
  std::memcpy(&value, &meeting.values[source], sizeof value);
  return value;
}

inline unsigned lanes_with(const Meeting& meeting, Bits value) {
  unsigned lanes = 0;
  for (int i = 0; i < 32; ++i) lanes |= unsigned(meeting.values[i] == value) << i;
  return lanes & meeting.present;
}

template <typename T, typename Operation>
T fold(const char* name, unsigned mask, T value, Operation operation, int last = 31) {
  const Meeting meeting = meet(name, mask, bits_of(value));
  for (int i = 0; i <= last; ++i) {
    if (meeting.present >> i & 1 && i != lane()) value = operation(value, T(meeting.values[i]));
  }
  return value;
}
}  // namespace reference

// CUDA has no overloads for types narrower than int, so `+value` has the type that it takes.
#define SHUFFLE(name, mode)                                            \
  template <typename T>                                                \
  auto name(unsigned mask, T value, int b, int width = 32) {           \
    return reference::shuffle(reference::mode, mask, +value, b, width); \
  }
SHUFFLE(__shfl_sync, idx)
SHUFFLE(__shfl_up_sync, up)
SHUFFLE(__shfl_down_sync, down)
SHUFFLE(__shfl_xor_sync, bfly)

#define REDUCTION(name, Type, combined)                                                    \
  inline Type name(unsigned mask, Type value) {                                            \
    return reference::fold(#name, mask, value, [](Type a, Type b) { return combined; });   \
  }
REDUCTION(__reduce_add_sync, int, int(0u + a + b))
REDUCTION(__reduce_min_sync, int, (a < b ? a : b))
REDUCTION(__reduce_max_sync, int, (a > b ? a : b))
REDUCTION(__reduce_add_sync, unsigned, (a + b))
REDUCTION(__reduce_min_sync, unsigned, (a < b ? a : b))
REDUCTION(__reduce_max_sync, unsigned, (a > b ? a : b))
REDUCTION(__reduce_and_sync, unsigned, (a & b))
REDUCTION(__reduce_or_sync, unsigned, (a | b))
REDUCTION(__reduce_xor_sync, unsigned, (a ^ b))

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return reference::lanes_with(reference::meet("vote.ballot", mask, vote != 0), true);
}
inline int __any_sync(unsigned mask, int vote) {
  return reference::lanes_with(reference::meet("vote.any", mask, vote != 0), true) != 0;
}
inline int __all_sync(unsigned mask, int vote) {
  return reference::lanes_with(reference::meet("vote.all", mask, vote != 0), false) == 0;
}
inline int __uni_sync(unsigned mask, int vote) {
  return reference::lanes_with(reference::meet("vote.uni", mask, vote != 0), !vote) == 0;
}
template <typename T>
unsigned __match_any_sync(unsigned mask, T value) {
  const reference::Bits bits = reference::bits_of(+value);
  return reference::lanes_with(reference::meet("match.any", mask, bits), bits);
}
template <typename T>
unsigned __match_all_sync(unsigned mask, T value, int* are_equal) {
  const reference::Bits bits = reference::bits_of(+value);
  const reference::Meeting meeting = reference::meet("match.all", mask, bits);
  *are_equal = reference::lanes_with(meeting, bits) == meeting.present;
  return *are_equal ? meeting.present : 0;
}
// The programs ask only where all lanes that have not exited are together.
inline unsigned __activemask() { return reference::meet("activemask", ~0u, 0).present; }
inline void __syncwarp(unsigned mask = ~0u) { reference::meet("bar.warp", mask, 0); }
inline void __syncthreads() { reference::meet("barrier", ~0u, 0); }
// A loop that waits calls this, and the other threads then get their turn.
inline void __threadfence_block() { reference::yield(); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline unsigned atomicAdd(unsigned* place, unsigned value) { return (*place += value) - value; }

namespace cub {
template <typename T>
struct WarpReduce {
  struct TempStorage {};
  explicit WarpReduce(TempStorage&) {}
  T Sum(T value) { return reference::fold("reduce", ~0u, value, std::plus<T>()); }
};
template <typename T>
struct WarpScan {
  struct TempStorage {};
  explicit WarpScan(TempStorage&) {}
  void InclusiveSum(T value, T& sum) {
    sum = reference::fold("scan", ~0u, value, std::plus<T>(), reference::lane());
  }
};
}  // namespace cub

namespace cooperative_groups {
template <unsigned Size>
struct thread_block_tile {
  unsigned first = reference::lane() / Size * Size, mask = ~0u >> (32 - Size) << first;
  unsigned thread_rank() const { return reference::current % Size; }
  unsigned meta_group_rank() const { return reference::current / Size; }
  unsigned ballot(int vote) const { return __ballot_sync(mask, vote) >> first; }
  unsigned match_any(unsigned value) const { return __match_any_sync(mask, value) >> first; }
  unsigned shfl(unsigned value, int b) const { return __shfl_sync(mask, value, b, Size); }
  unsigned shfl_up(unsigned value, int b) const { return __shfl_up_sync(mask, value, b, Size); }
  unsigned shfl_down(unsigned value, int b) const { return __shfl_down_sync(mask, value, b, Size); }
};
inline int this_thread_block() { return 0; }
template <unsigned Size>
thread_block_tile<Size> tiled_partition(int) {
  return {};
}
template <typename T>
using plus = std::plus<T>;
template <unsigned Size>
unsigned reduce(thread_block_tile<Size> tile, unsigned value, plus<unsigned> operation) {
  return reference::fold("tile.reduce", tile.mask, value, operation);
}
}  // namespace cooperative_groups

struct cudaDeviceProp {
  int warpSize = 32;
};
enum { cudaDevAttrWarpSize, cudaMemcpyDeviceToHost };
inline void cudaGetDeviceProperties(cudaDeviceProp*, int) {}
inline void cudaDeviceGetAttribute(int* value, int, int) { *value = 32; }
inline void cudaMalloc(unsigned** place, size_t size) { *place = (unsigned*)std::malloc(size); }
inline void cudaFree(void* place) { std::free(place); }
inline void cudaMemset(void* place, int byte, size_t size) { std::memset(place, byte, size); }
inline int cudaMemcpy(void* to, void* from, size_t size, int) { return !std::memcpy(to, from, size); }
