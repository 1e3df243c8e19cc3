#include "hunt/replay.h"

#include <sys/mman.h>

#include <algorithm>

#include "engine/block.h"

namespace emulator::hunt {

void replay(const SavedLaunch& saved, Listener& listener) {
  constexpr int kTurns = 256;
  for (const auto& [address, page] : saved.pages) {
    // The check of streams protects pages that the host has not waited for.
    mprotect(reinterpret_cast<void*>(address), kPageBytes, PROT_READ | PROT_WRITE);
    std::memcpy(reinterpret_cast<void*>(address), page.content.get(), page.bytes);
  }
  std::vector<void*> arguments;
  for (const std::string& each : saved.arguments)
    arguments.push_back(const_cast<char*>(each.data()));
  const Launch launch{*saved.kernel,    saved.grid,
                      saved.block,      saved.dynamic_shared_bytes,
                      arguments.data(), saved.is_cooperative};
  const uint64_t count = uint64_t{saved.grid[0]} * saved.grid[1] * saved.grid[2];
  GridSync sync;
  HostCalls host_calls;
  Dispatch dispatch(launch, sync, host_calls);
  sync.blocks = count;
  sync.threads = count * dispatch.threads;

  std::vector<std::unique_ptr<Block>> running, spare;
  for (uint64_t next = 0; next < count || !running.empty();) {
    // Blocks that poll may be waiting for a later one.
    if (next < count && std::ranges::all_of(running, &Block::is_polling)) {
      if (spare.empty()) spare.push_back(std::make_unique<Block>());
      running.push_back(std::move(spare.back()));
      spare.pop_back();
      running.back()->observers.listener = &listener;
      running.back()->start(dispatch, next++);
    }
    for (std::unique_ptr<Block>& block : running) {
      if (block->advance(kTurns)) spare.push_back(std::move(block));
    }
    std::erase(running, nullptr);
  }
}

}  // namespace emulator::hunt
