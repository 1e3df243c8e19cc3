// Cooperative groups' reduce, for a tile.
#if defined(USE_ROCM) && defined(__HIPCC__)
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_runtime.h>
#if __has_include(<hip/cooperative_groups/hip_reduce.h>)
#include <hip/cooperative_groups/hip_reduce.h>
#else
namespace cooperative_groups {
#define rocm_compat_operation(name, result)                    \
  template <typename T>                                        \
  struct name {                                                \
    __device__ T operator()(T a, T b) const { return result; } \
  };
rocm_compat_operation(plus, (a + b))
rocm_compat_operation(less, (b < a ? b : a))
rocm_compat_operation(greater, (a < b ? b : a))
rocm_compat_operation(bit_and, (a & b))
rocm_compat_operation(bit_or, (a | b))
rocm_compat_operation(bit_xor, (a ^ b))
#undef rocm_compat_operation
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
