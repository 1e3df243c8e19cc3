// Cooperative groups' reduce, for a tile.
#if defined(USE_ROCM) && defined(__HIPCC__)
#include <hip/hip_cooperative_groups.h>
#if __has_include(<hip/cooperative_groups/hip_reduce.h>)
#include <hip/cooperative_groups/hip_reduce.h>
#else
namespace cooperative_groups {
#define GROUP_OPERATION(name, result)                          \
  template <typename T>                                        \
  struct name {                                                \
    __device__ T operator()(T a, T b) const { return result; } \
  };
GROUP_OPERATION(plus, (a + b))
GROUP_OPERATION(less, (b < a ? b : a))
GROUP_OPERATION(greater, (a < b ? b : a))
GROUP_OPERATION(bit_and, (a & b))
GROUP_OPERATION(bit_or, (a | b))
GROUP_OPERATION(bit_xor, (a ^ b))
#undef GROUP_OPERATION
template <unsigned Size, typename Parent, typename T, typename Operation>
__device__ T reduce(const thread_block_tile<Size, Parent>& tile, T value, Operation operation) {
  for (unsigned step = Size / 2; step > 0; step /= 2) {
    value = operation(value, tile.shfl_xor(value, step));
  }
  return value;
}
}  // namespace cooperative_groups
#endif
#endif
