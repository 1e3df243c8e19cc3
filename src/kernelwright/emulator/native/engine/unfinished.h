// Says where the waves of a kernel were when it hung, or when its time ran out.
#pragma once

#include "engine/block.h"
#include "engine/stop.h"

namespace emulator {

Stop stop_unfinished(const std::vector<const Block*>& blocks, const char* code,
                     const std::string& message);

}  // namespace emulator
