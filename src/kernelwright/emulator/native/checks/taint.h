// Follows values that come from uninitialised shared memory, or from a load with a deferred fault.
// It stops the kernel when one reaches global memory, an address or a branch.
//
// Where it is unclear whether a result depends on a tainted value, it counts as clean, so that
// correct code gets no finding. The copies that HangCheck runs need the opposite: see `is_strict`.
#pragma once

#include "checks/deferred_faults.h"
#include "isa/common/events.h"

namespace emulator {

// The taint of one wave's registers and private memory.
struct WaveTaint {
  void on(Wave& wave, const event::VectorCompute& compute);
  void on(Wave& wave, const event::ScalarCompute& compute);
  void on(Wave& wave, const event::Branch& branch);
  void on(Wave& wave, const event::OperandUse& use);
  void on(Wave& wave, const event::LaneGather& gather);
  void on(Wave& wave, const event::LaneSwap& swap);
  void on(Wave& wave, const event::LaneRead& read);
  void on(Wave& wave, const event::LaneWrite& write);
  void on(Wave&, const event::ScalarLoad& load) { set(load.out, 0, 0); }
  void on(Wave&, const event::ScalarWrite& write) { set(write.out, 0, 0); }

  Origin* vector(int index) { return vectors + index * kLanes; }
  // The tainted bits of a scalar operand. If there are any, `origin` is set.
  u64 bits_of(const Operand& operand, Origin& origin) const;
  void set(const Operand& scalar, u64 bits, Origin origin);
  // Stops if one of these lanes is tainted in any of `count` vector registers from `first`.
  void require_clean(Wave& wave, int first, int count, Mask lanes, const char* use);

  alignas(64) Origin vectors[kVectorRegisters * kLanes];
  // Scalar registers often hold lane masks, so they are followed bit by bit.
  uint32_t scalar_bits[kScalarRegisters];
  Origin scalar_origins[kScalarRegisters];
  // One entry for each four bytes of private memory.
  std::vector<Origin> private_words;
  // Whether every dependence counts. Taint that cannot be followed further then stops the wave.
  bool is_strict;
};

// `use` is the object of "... reaches".
[[noreturn]] void stop_for_taint(const Wave& wave, int lane, Origin origin, const char* use);

class Taint {
 public:
  void on(Block& block, const event::BlockStart&);
  void on(Wave& wave, const event::Load& load) {
    if (load.access.shared_lanes || load.access.stray_lanes || wave.is_traced) follow(wave, load);
  }
  void on(Wave& wave, const event::Store& store) {
    if (store.access.shared_lanes || wave.is_traced) follow(wave, store);
  }
  void on(Wave& wave, const event::Atomic& atomic);

  // All other events matter only once the wave has taint, so that most waves pay nothing for them.
  template <typename Event>
  auto on(Wave& wave, const Event& event) -> decltype(std::declval<WaveTaint>().on(wave, event)) {
    if (wave.is_traced && of(wave)) of(wave)->on(wave, event);
  }

  // Null until the wave has loaded a tainted value.
  WaveTaint* of(const Wave& wave) const { return active_[wave.index]; }
  // Starts to follow the wave, with all of its registers clean.
  WaveTaint& start(Wave& wave);
  bool is_initialised(uint32_t shared_offset, uint32_t bytes) const;

  DeferredFaults deferred;

 private:
  // The state of one byte of shared memory.
  enum Byte : uint8_t { kUnwritten, kClean, kTainted };

  void follow(Wave& wave, const event::Load& load);
  void follow(Wave& wave, const event::Store& store);
  Origin read_shared(const Wave& wave, uint32_t offset, uint32_t bytes) const;
  void write_shared(uint32_t offset, uint32_t bytes, Origin origin);

  std::array<WaveTaint*, kMaxWaves> active_{};
  std::array<std::unique_ptr<WaveTaint>, kMaxWaves> storage_;
  // Both are empty if shared memory is not checked. The second has an entry for each four bytes.
  std::vector<Byte> shared_bytes_;
  std::vector<Origin> shared_origins_;
};

}  // namespace emulator
