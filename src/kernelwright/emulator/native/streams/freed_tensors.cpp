// The emulator reuses no memory. So a new tensor inherits the uses of a freed one whose block
// torch's allocator could have given it.
#include <deque>

#include "streams/state.h"

namespace emulator::streams {
namespace {

constexpr size_t kMaxFreedBlocks = 64;

struct FreedBlock {
  StreamIndex owner;
  uint64_t size;
  std::vector<Use> uses;
};

// The latest is first.
std::deque<FreedBlock>& freed_blocks() {
  static auto& all = *new std::deque<FreedBlock>;
  return all;
}

// As torch rounds it.
uint64_t block_size(uint64_t bytes) { return (bytes + 511) & -512; }

}  // namespace

void free_tensor(const void* start, StreamHandle owner, std::span<const StreamHandle> recorded) {
  std::lock_guard lock(state().mutex);
  auto history = state().histories.extract(reinterpret_cast<uint64_t>(start));
  if (!history) return;
  const StreamIndex stream = state().find(owner);
  std::vector<Use>& uses = history.mapped().uses;
  std::erase_if(uses, [&](const Use& use) {
    const auto is_its_stream = [&](auto each) { return state().find(each) == use.moment.stream; };
    return state().order.is_before(use.moment, stream) ||
           std::ranges::any_of(recorded, is_its_stream);
  });
  if (uses.empty()) return;
  const uint64_t size = block_size(uses[0].allocation.size);
  freed_blocks().push_front({stream, size, std::move(uses)});
  if (freed_blocks().size() > kMaxFreedBlocks) freed_blocks().pop_back();
}

void allocate_tensor(const void* start, size_t bytes, StreamHandle owner) {
  std::lock_guard lock(state().mutex);
  const auto block = std::ranges::find_if(freed_blocks(), [&](const FreedBlock& each) {
    return each.size == block_size(bytes) && each.owner == state().find(owner);
  });
  if (block == freed_blocks().end()) return;
  const Allocation allocation{reinterpret_cast<uint64_t>(start), bytes};
  for (Use& use : block->uses) {
    use.bytes.move_by(allocation.start / kPageBytes - use.allocation.start / kPageBytes);
    use.allocation = allocation;
    use.is_inherited = true;
  }
  state().histories[allocation.start].uses = std::move(block->uses);
  freed_blocks().erase(block);
}

}  // namespace emulator::streams
