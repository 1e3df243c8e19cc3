// hipify translates only some of CUB's names.
#if defined(USE_ROCM) && defined(__HIPCC__)
namespace hipcub {}
namespace cub = hipcub;
#endif
