// A device's attributes, with 32 for the size of its warps.
#ifndef USE_ROCM
#define warp32_device_attribute cudaDeviceGetAttribute
#define warp32_driver_attribute cuDeviceGetAttribute
#else
#include <hip/hip_runtime_api.h>
#define warp32_driver_attribute warp32_device_attribute
inline hipError_t warp32_device_attribute(int* value, hipDeviceAttribute_t attribute, int device) {
  const hipError_t status = hipDeviceGetAttribute(value, attribute, device);
  if (status == hipSuccess && attribute == hipDeviceAttributeWarpSize) *value = 32;
  return status;
}
#endif
