// The mask of a whole warp, for code that goes by warpSize.
#ifdef USE_ROCM
#define ALL_LANES_MASK 0xffffffffffffffffull
#else
#define ALL_LANES_MASK 0xffffffffu
#endif
