// Finds races between streams, and between a stream and the host. Here all work ends in the call
// that submits it. So HIP's calls say what a GPU would have waited for, each Work says what memory
// it used, and a use is remembered until the host has waited for it.
#pragma once

#include <span>

#include "engine/work.h"

namespace emulator::streams {

// For each stream, the last of its epochs that is waited for.
using VectorClock = std::vector<uint64_t>;

// The null stream, hipStreamLegacy and hipStreamPerThread need no creating.
void create(StreamHandle stream, bool is_blocking);
// The host waits for it first.
void destroy(StreamHandle stream);
bool exists(StreamHandle stream);

VectorClock record_event(StreamHandle stream);
void wait_for_event(StreamHandle stream, const VectorClock& event);

// The host's waits.
void synchronize_event(const VectorClock& event);
void synchronize(StreamHandle stream);
void synchronize_device();

// For an allocation that is about to be released.
void forget(const void* start);

// This thread's current stream in torch.
StreamHandle& torch_stream();
// torch's allocator gives a freed block to a later tensor of the stream that it was allocated on,
// with no wait for other streams unless `record_stream` has named them.
void free_tensor(const void* start, StreamHandle owner, std::span<const StreamHandle> recorded);
void allocate_tensor(const void* start, size_t bytes, StreamHandle owner);

}  // namespace emulator::streams
