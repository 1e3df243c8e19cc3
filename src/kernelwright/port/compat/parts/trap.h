// HIP has no __trap.
#ifdef USE_ROCM
#define __trap __builtin_trap
#endif
