#include "engine/grid.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <functional>
#include <mutex>
#include <thread>

#include "engine/block.h"
#include "engine/overdue.h"

namespace emulator {
namespace {

using Clock = std::chrono::steady_clock;

// Starting threads costs about this much, so a shorter kernel runs on the caller's alone.
constexpr auto kAlone = std::chrono::microseconds(200);
// Rounds in which blocks only poll, before a core takes on more blocks for them to hear from.
constexpr int kPatience = 16;
constexpr uint64_t kMostBlocksAtOnce = 32;
constexpr uint64_t kNoFault = ~uint64_t{0};

// What a core keeps from one launch to the next, since setting it up takes longer than many do.
struct Core {
  std::vector<std::unique_ptr<Block>> spare_blocks;
  HostCalls host_calls;
};

size_t core_count() {
  cpu_set_t allowed;
  const int usable = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
  const char* limit = std::getenv("KERNELWRIGHT_EMULATOR_THREADS");
  return limit ? std::clamp(std::atoi(limit), 1, usable) : usable;
}

class Grid {
 public:
  Grid(const Launch& launch, size_t cores)
      : launch_(launch),
        cores_(cores),
        blocks_(uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2]) {
    const uint32_t threads = launch.block[0] * launch.block[1] * launch.block[2];
    capacity_ = target().compute_units *
                blocks_per_compute_unit(launch.kernel, threads, launch.dynamic_shared_bytes);
    sync_.blocks = blocks_;
    sync_.threads = blocks_ * threads;
  }

  // `tick` is called now and then.
  void work(Core& core, const std::function<void()>& tick) {
    // The program under test may have changed the rounding, or be flushing denormals.
    std::fenv_t callers;
    std::fegetenv(&callers);
    std::fesetenv(FE_DFL_ENV);
    try {
      Dispatch dispatch(launch_, sync_, core.host_calls);
      run_blocks(core, dispatch, tick);
    } catch (const Stop& stop) {
      note_fault(0, stop);
    } catch (const std::exception& error) {
      // Such as running out of memory or of threads, which says nothing about the kernel.
      const std::string message = "the emulator itself failed: ";
      note_fault(0, {Outcome::not_emulated, {kNotEmulated, message + error.what()}});
    }
    std::fesetenv(&callers);
  }

  bool has_blocks_left() const { return next_block_ < blocks_; }
  uint64_t last_block() const { return faulty_block_; }
  std::optional<Stop> stop() const { return stop_ ? stop_ : overdue_.stop(); }

 private:
  struct Claim {
    uint64_t next = 0;
    uint64_t end = 0;
  };

  // The blocks that a core has started, and those that it has claimed.
  struct Share {
    std::vector<std::unique_ptr<Block>> started;
    Claim claim;
    bool has_polled = false;
    uint64_t finished = 0;
  };

  void run_blocks(Core& core, Dispatch& dispatch, const std::function<void()>& tick) {
    Share share;
    for (int idle_rounds = 0; !share.started.empty() || start_block(core, dispatch, share);) {
      const size_t count = share.started.size();
      const bool is_waiting = run_round(core, share) && share.started.size() == count;
      idle_rounds = is_waiting ? idle_rounds + 1 : 0;
      if (is_waiting) std::this_thread::yield();
      if (idle_rounds >= kPatience) {
        // The blocks may be waiting for later ones, which hardware would be running too.
        for (size_t more = 0; more < count && extra_blocks_ < capacity_; ++more) {
          if (start_block(core, dispatch, share)) ++extra_blocks_;
        }
        idle_rounds = 0;
      }
      if (share.started.empty() && share.claim.next < share.claim.end) continue;
      tick();
      if (is_past_deadline()) {
        std::lock_guard lock(mutex_);
        overdue_.add(share.started, !share.started.empty() || has_blocks_left());
        return;
      }
    }
  }

  // Advances each started block, and says whether all of them were polling.
  bool run_round(Core& core, Share& share) {
    bool all_polled = true;
    for (size_t index = 0; index < share.started.size();) {
      Block& block = *share.started[index];
      const bool is_over = advance(block);
      all_polled &= block.is_polling();
      share.has_polled |= block.is_polling();
      if (!is_over) {
        ++index;
        continue;
      }
      if (share.started.size() > 1) --extra_blocks_;
      if (core.spare_blocks.size() < 4)
        core.spare_blocks.push_back(std::move(share.started[index]));
      share.started.erase(share.started.begin() + index);
      ++share.finished;
    }
    return all_polled;
  }

  // After a fault, earlier blocks still run, so that the same fault is reported every time.
  bool advance(Block& block) {
    try {
      if (block.number() > faulty_block_ || block.advance()) return true;
      return faulty_block_ != kNoFault && block.is_polling();
    } catch (const Stop& stop) {
      note_fault(block.number(), stop);
      return true;
    }
  }

  bool start_block(Core& core, Dispatch& dispatch, Share& share) {
    Claim& claim = share.claim;
    if (claim.next == claim.end) {
      // Neighbours share cache lines, so a core takes several, unless they wait for each other.
      const uint64_t fair = std::min(share.finished, (blocks_ - claim.end) / (8 * cores_));
      const uint64_t count = share.has_polled ? 1 : std::clamp(fair, {1}, kMostBlocksAtOnce);
      claim.next = std::min(next_block_.fetch_add(count), blocks_);
      claim.end = std::min(claim.next + count, blocks_);
    }
    if (claim.next == claim.end || claim.next > faulty_block_) return false;
    if (core.spare_blocks.empty()) core.spare_blocks.push_back(std::make_unique<Block>());
    share.started.push_back(std::move(core.spare_blocks.back()));
    core.spare_blocks.pop_back();
    share.started.back()->start(dispatch, claim.next++);
    return true;
  }

  void note_fault(uint64_t block, const Stop& stop) {
    std::lock_guard lock(mutex_);
    if (block >= faulty_block_) return;
    faulty_block_ = block;
    stop_ = stop;
  }

  const Launch& launch_;
  const size_t cores_;
  const uint64_t blocks_;
  // How many blocks hardware would hold at a time.
  uint64_t capacity_;
  std::atomic<uint64_t> faulty_block_ = kNoFault;
  alignas(64) std::atomic<uint64_t> next_block_ = 0;
  // Those that were started beside another on the same core.
  std::atomic<uint64_t> extra_blocks_ = 0;
  alignas(64) GridSync sync_;
  std::mutex mutex_;
  std::optional<Stop> stop_;
  Overdue overdue_;
};

}  // namespace

std::optional<Stop> run_grid(const Launch& launch) {
  static std::mutex one_at_a_time;
  static auto& cores = *new std::vector<Core>;
  std::lock_guard lock(one_at_a_time);
  const size_t count = core_count();
  if (cores.size() < count) cores.resize(count);

  Grid grid(launch, count);
  // Threads last for one launch, so a process that forks between launches loses none.
  std::vector<std::thread> helpers;
  const auto started = Clock::now();
  grid.work(cores[0], [&] {
    if (!helpers.empty() || Clock::now() - started < kAlone) return;
    for (size_t index = 1; index < count && grid.has_blocks_left(); ++index) {
      helpers.emplace_back([&grid, index] { grid.work(cores[index], [] {}); });
    }
  });
  for (std::thread& helper : helpers) helper.join();

  std::vector<Printed> printed;
  for (Core& core : cores) core.host_calls.take_output(printed);
  print_in_order(printed, grid.last_block());
  return grid.stop();
}

}  // namespace emulator
