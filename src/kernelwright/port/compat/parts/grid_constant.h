// This only spares nvcc a copy of a kernel's parameter.
#if defined(USE_ROCM) && !defined(__grid_constant__)
#define __grid_constant__
#endif
