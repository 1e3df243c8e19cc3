// The findings' words. Each is recorded once for its first place, however often the race recurs.
#pragma once

#include "streams/history.h"

namespace emulator::streams {

void report_race(const Use& earlier, const Use& later);
void report_host_race(const Use& pending, const CallSite& host, bool host_writes);

}  // namespace emulator::streams
