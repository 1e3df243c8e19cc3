// This only spares nvcc a copy of a kernel's parameter.
#ifdef USE_ROCM
#define __grid_constant__
#endif
