// Proves that hipBLASLt's headers compile, that its library links, and that it starts.
#include <hipblaslt/hipblaslt.h>

extern "C" int probe_blaslt() {
  hipblasLtHandle_t handle;
  const hipblasStatus_t status = hipblasLtCreate(&handle);
  return status ? status : hipblasLtDestroy(handle);
}
