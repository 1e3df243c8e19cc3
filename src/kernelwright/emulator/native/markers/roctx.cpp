// ROCTX's markers, with no profiler to record them. Ranges are counted, as callers see their depth.
#include <roctracer/roctx.h>

#include <atomic>

#include "engine/records.h"

namespace emulator::markers {
namespace {

thread_local int depth = 0;
std::atomic<roctx_range_id_t> last_range = 0;

}  // namespace

// The generated stubs call this.
int refuse_call(const char* symbol) {
  record_fault({kNotEmulated, std::string("ROCTX's function ") + symbol + " is not emulated"});
  return -1;
}

}  // namespace emulator::markers

using namespace emulator::markers;

extern "C" {

uint32_t roctx_version_major() { return ROCTX_VERSION_MAJOR; }
uint32_t roctx_version_minor() { return ROCTX_VERSION_MINOR; }

void roctxMarkA(const char*) {}
int roctxRangePushA(const char*) { return depth++; }
int roctxRangePop() { return depth > 0 ? --depth : -1; }
roctx_range_id_t roctxRangeStartA(const char*) { return ++last_range; }
void roctxRangeStop(roctx_range_id_t) {}

}  // extern "C"
