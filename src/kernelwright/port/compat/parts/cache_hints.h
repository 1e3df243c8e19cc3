// These only give hints to NVIDIA's caches, so a plain access means the same.
#ifdef USE_ROCM
#define __ldca(pointer) (*(pointer))
#define __ldcs(pointer) (*(pointer))
#define __ldlu(pointer) (*(pointer))
#define __stwb(pointer, ...) ((void)(*(pointer) = (__VA_ARGS__)))
#define __stcs(pointer, ...) ((void)(*(pointer) = (__VA_ARGS__)))
#endif
