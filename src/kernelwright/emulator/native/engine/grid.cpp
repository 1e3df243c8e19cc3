#include "engine/grid.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "checks/hangs.h"
#include "checks/races/search.h"
#include "engine/block.h"
#include "engine/settings.h"

namespace emulator {
namespace {

using Clock = std::chrono::steady_clock;

// Starting threads costs about this much, so a shorter kernel runs on the caller's alone.
constexpr auto kSingleThreadedTime = std::chrono::microseconds(200);
// A kernel runs in time slices, after each of which all cores stop, so that a hang can be found.
constexpr Clock::duration kMinTimeSlice = std::chrono::milliseconds(200);
// How many turns of a loop a wave gets at a time; and how many once a GPU's worth of them wait.
constexpr int kTurns = 4096;
constexpr int kTurnsWhenSaturated = 64;
// Rounds in which blocks only poll, before a core takes on more blocks that they may be waiting
// for.
constexpr int kMaxIdleRounds = 16;
constexpr uint64_t kMaxBlocksAtOnce = 32;
constexpr uint64_t kNoFault = ~uint64_t{0};

struct Claim {
  uint64_t next = 0;
  uint64_t end = 0;
};

// The blocks of a launch that a core has started, and those that it has claimed.
struct Workload {
  std::vector<std::unique_ptr<Block>> started;
  Claim claim;
  bool has_polled = false;
  int idle_rounds = 0;
  uint64_t finished = 0;

  bool has_claimed_more() const { return claim.next < claim.end; }
};

struct Core {
  // Kept from one launch to the next, since setting them up takes longer than many do.
  std::vector<std::unique_ptr<Block>> spare_blocks;
  HostCalls host_calls;
  // These last for one launch.
  std::optional<Dispatch> dispatch;
  Workload workload;
};

size_t core_count() {
  cpu_set_t allowed;
  const int usable = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
  return settings().threads ? std::min(settings().threads, usable) : usable;
}

Clock::time_point deadline() {
  if (!settings().deadline) return Clock::time_point::max();
  const std::chrono::duration<double> left(seconds_left());
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(left);
}

// Such as running out of memory or of threads, which says nothing about the kernel.
Stop own_failure(const std::exception& error) {
  const std::string message = "the emulator itself failed: ";
  return {Outcome::not_emulated, {kEmulatorFailed, message + error.what()}};
}

// The program under test may have changed the rounding, or be flushing denormals. Threads that are
// started meanwhile inherit the default.
struct DefaultArithmetic {
  DefaultArithmetic() {
    std::fegetenv(&callers);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultArithmetic() { std::fesetenv(&callers); }
  std::fenv_t callers;
};

class Grid {
 public:
  Grid(const Launch& launch, std::span<Core> cores, races::Search* race_search)
      : launch_(launch),
        race_search_(race_search),
        cores_(cores),
        blocks_(uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2]) {
    const uint32_t threads = launch.block[0] * launch.block[1] * launch.block[2];
    capacity_ = target().compute_units *
                blocks_per_compute_unit(launch.kernel, threads, launch.dynamic_shared_bytes);
    sync_.blocks = blocks_;
    sync_.threads = blocks_ * threads;
  }

  ~Grid() {
    for (Core& core : cores_) {
      core.workload = {};
      core.dispatch.reset();
    }
  }

  Ending run() {
    const std::optional<Stop> stop = run_to_end();
    Warnings warnings;
    for (Core& core : cores_) {
      if (core.dispatch) warnings.add(core.dispatch->warnings);
    }
    return {warnings.up_to(faulty_block_), stop};
  }

  uint64_t last_block() const { return faulty_block_; }

 private:
  std::optional<Stop> run_to_end() {
    for (uint64_t finished_before = 0;;) {
      run_time_slice();
      const std::vector<const Block*> blocks = started_blocks();
      if (faulty_block_ == 0 || (blocks.empty() && (stop_ || !has_blocks_left()))) return stop_;
      if (Clock::now() > deadline_) {
        const char* message = "it was still running when the time ran out";
        return stop_ ? stop_ : stop_unfinished(blocks, kTimeout, message);
      }
      uint64_t finished = 0;
      for (const Core& core : cores_) finished += core.workload.finished;
      if (finished != std::exchange(finished_before, finished)) continue;
      if (const auto hang = find_hang(blocks)) return stop_ ? stop_ : hang;
    }
  }

  bool has_blocks_left() const { return next_block_ < blocks_; }

  // In the order of their numbers.
  std::vector<const Block*> started_blocks() const {
    std::vector<const Block*> blocks;
    for (const Core& core : cores_) {
      for (const auto& block : core.workload.started) blocks.push_back(block.get());
    }
    std::ranges::sort(blocks, {}, &Block::number);
    return blocks;
  }

  std::optional<Stop> find_hang(const std::vector<const Block*>& blocks) {
    if (blocks.empty()) return std::nullopt;
    HangCheck check(Clock::now() - start_, deadline_);
    for (const Block* block : blocks) {
      const HangCheck::Verdict verdict = check.examine(*block);
      if (verdict == HangCheck::Verdict::may_end || Clock::now() > deadline_) return std::nullopt;
      if (verdict == HangCheck::Verdict::never_ends) {
        return stop_unfinished({block}, kHang, "it hangs, in a loop that nothing can end");
      }
    }
    if (!stop_ && (std::ranges::any_of(cores_, &Workload::has_claimed_more, &Core::workload) ||
                   (has_blocks_left() && blocks.size() < capacity_))) {
      is_saturated_ = true;
      return std::nullopt;
    }
    std::string message = "every wave waits for memory that none of them changes";
    if (has_blocks_left()) {
      message += ", and the GPU holds only " + std::to_string(capacity_) + " of its " +
                 std::to_string(blocks_) + " blocks at a time";
    }
    return stop_unfinished(blocks, kHang, "it hangs: " + message);
  }

  void run_time_slice() {
    const auto now = Clock::now();
    slice_end_ = std::min(deadline_, now + std::max(kMinTimeSlice, (now - start_) / 4));
    // Threads last for one time slice, so a process that forks between launches loses none.
    std::vector<std::thread> helpers;
    const auto start_helpers = [&] {
      if (!helpers.empty() || Clock::now() - start_ < kSingleThreadedTime) return;
      for (size_t index = 1; index < cores_.size(); ++index) {
        if (!has_blocks_left() && cores_[index].workload.started.empty()) continue;
        helpers.emplace_back([this, index] { work(cores_[index], [] {}); });
      }
    };
    work(cores_[0], start_helpers);
    for (std::thread& helper : helpers) helper.join();
  }

  // `tick` is called at first, and then now and then.
  void work(Core& core, const std::function<void()>& tick) {
    try {
      tick();
      if (!core.dispatch) core.dispatch.emplace(launch_, sync_, core.host_calls);
      core.dispatch->race_search = race_search_;
      run_blocks(core, tick);
    } catch (const races::Rerun&) {
      is_abandoned_ = true;
      faulty_block_ = 0;
    } catch (const Stop& stop) {
      note_fault(0, stop);
    } catch (const std::exception& error) {
      note_fault(0, own_failure(error));
    }
  }

  void run_blocks(Core& core, const std::function<void()>& tick) {
    Workload& workload = core.workload;
    int& idle_rounds = workload.idle_rounds;
    while (!workload.started.empty() || start_block(core)) {
      if (is_saturated_) start_extra_blocks(core, capacity_);
      const size_t count = workload.started.size();
      const bool is_waiting = run_round(core) && workload.started.size() == count;
      idle_rounds = is_waiting ? idle_rounds + 1 : 0;
      if (is_waiting) std::this_thread::yield();
      if (idle_rounds >= kMaxIdleRounds) {
        start_extra_blocks(core, count);
        idle_rounds = 0;
      }
      if (workload.started.empty() && workload.has_claimed_more()) continue;
      tick();
      if (Clock::now() > slice_end_) return;
    }
  }

  // The blocks may be waiting for later ones, which hardware would be running too.
  void start_extra_blocks(Core& core, uint64_t most) {
    Workload& workload = core.workload;
    workload.has_polled = true;
    for (uint64_t more = 0; more < most; ++more) {
      // Hardware starts blocks in order, so a claimed one would be running before later ones.
      const bool fits = extra_blocks_++ + cores_.size() < capacity_ || workload.has_claimed_more();
      if (fits && start_block(core)) continue;
      --extra_blocks_;
      return;
    }
  }

  // Advances each started block, and says whether all of them were polling.
  bool run_round(Core& core) {
    Workload& workload = core.workload;
    bool all_polled = true;
    for (size_t index = 0; index < workload.started.size();) {
      Block& block = *workload.started[index];
      // Blocks that pass a barrier of the whole grid must all see it open before one comes to the
      // next, or the others would seem to be ordered after all that it did in between.
      const bool is_over = advance(block, race_search_ && workload.started.size() > 1);
      all_polled &= block.is_polling();
      workload.has_polled |= block.is_polling();
      if (!is_over) {
        ++index;
        continue;
      }
      if (workload.started.size() > 1) --extra_blocks_;
      if (core.spare_blocks.size() < 4)
        core.spare_blocks.push_back(std::move(workload.started[index]));
      workload.started.erase(workload.started.begin() + index);
      ++workload.finished;
    }
    return all_polled;
  }

  // After a fault, earlier blocks still run, so that the same fault is reported every time.
  bool advance(Block& block, bool gives_way) {
    try {
      if (block.number() > faulty_block_ || is_abandoned_) return true;
      if (block.advance(is_saturated_ ? kTurnsWhenSaturated : kTurns, gives_way)) return true;
      return faulty_block_ != kNoFault && block.is_polling();
    } catch (const Stop& stop) {
      note_fault(block.number(), stop);
      return true;
    }
  }

  bool start_block(Core& core) {
    Workload& workload = core.workload;
    Claim& claim = workload.claim;
    if (claim.next == claim.end) {
      // Neighbours share cache lines, so a core takes several, unless they wait for each other.
      const uint64_t fair =
          std::min(workload.finished, (blocks_ - claim.end) / (8 * cores_.size()));
      const uint64_t count = workload.has_polled ? 1 : std::clamp(fair, {1}, kMaxBlocksAtOnce);
      claim.next = std::min(next_block_.fetch_add(count), blocks_);
      claim.end = std::min(claim.next + count, blocks_);
    }
    if (claim.next == claim.end || claim.next > faulty_block_) return false;
    if (core.spare_blocks.empty()) core.spare_blocks.push_back(std::make_unique<Block>());
    workload.started.push_back(std::move(core.spare_blocks.back()));
    core.spare_blocks.pop_back();
    workload.started.back()->start(*core.dispatch, claim.next++);
    return true;
  }

  void note_fault(uint64_t block, const Stop& stop) {
    std::lock_guard lock(mutex_);
    if (block >= faulty_block_) return;
    faulty_block_ = block;
    stop_ = stop;
  }

  const Launch& launch_;
  races::Search* const race_search_;
  const std::span<Core> cores_;
  const uint64_t blocks_;
  // How many blocks hardware would hold at a time.
  uint64_t capacity_;
  const Clock::time_point start_ = Clock::now();
  const Clock::time_point deadline_ = deadline();
  Clock::time_point slice_end_;
  // Whether all blocks were found waiting. From then on, as many run as hardware would hold.
  bool is_saturated_ = false;
  std::atomic<uint64_t> faulty_block_ = kNoFault;
  std::atomic<bool> is_abandoned_ = false;
  alignas(64) std::atomic<uint64_t> next_block_ = 0;
  // Those that were started beside another on the same core.
  std::atomic<uint64_t> extra_blocks_ = 0;
  alignas(64) GridSync sync_;
  std::mutex mutex_;
  std::optional<Stop> stop_;
};

}  // namespace

Ending run_grid(const Launch& launch) try {
  static std::mutex one_at_a_time;
  static auto& cores = *new std::vector<Core>;
  std::lock_guard lock(one_at_a_time);
  const size_t count = core_count();
  if (cores.size() < count) cores.resize(count);

  const DefaultArithmetic arithmetic;
  // A library's kernel has no race that the user could fix. And the blocks of its scans and sorts
  // wait for each other, so the search would leave them only one core.
  std::optional<races::Search> search;
  if (!launch.kernel.is_from_library) search.emplace(launch);
  while (true) {
    const bool is_in_order = search && search->is_in_order();
    Grid grid(launch, std::span(cores).first(is_in_order ? 1 : count), search ? &*search : nullptr);
    Ending ending = grid.run();
    std::vector<Printed> printed;
    for (Core& core : cores) core.host_calls.take_output(printed);
    if (search && search->needs_rerun(ending)) continue;
    print_in_order(printed, grid.last_block());
    return ending;
  }
} catch (const std::exception& error) {
  return {{}, own_failure(error)};
}

}  // namespace emulator
