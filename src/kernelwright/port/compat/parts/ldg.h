// HIP's __ldg is a plain load, but only of the built-in types.
#if defined(USE_ROCM) && defined(__HIPCC__)
template <typename T>
__device__ T __ldg(const T* pointer) {
  return *pointer;
}
#endif
