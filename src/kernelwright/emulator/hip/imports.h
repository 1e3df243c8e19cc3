// What the loaded libraries may call, which tells of work that the program has yet to submit.
#pragma once

namespace emulator::hip {

// Whether a library that uses HIP can create a stream, or has per-thread default streams.
bool imports_streams();

}  // namespace emulator::hip
