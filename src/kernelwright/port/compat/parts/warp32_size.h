// The lanes of a warp. warp32_size_for stands around what the host learns from the device.
#ifndef USE_ROCM
#define warp32_size warpSize
#define warp32_size_for(...) (__VA_ARGS__)
#else
constexpr int warp32_size = 32;
#define warp32_size_for(...) (static_cast<void>(__VA_ARGS__), 32)
#endif
