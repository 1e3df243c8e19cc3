// How taint passes through work that is no kernel: copies, fills and torch's ops. All that such
// work writes is clean, unless it says here how that depends on what it reads.
//
// This is also where a result that a kernel computed from unwritten memory becomes a fault. Until
// the host gets it, it may be padding that is dropped.
#pragma once

#include "engine/call_site.h"
#include "engine/region.h"

namespace emulator::taint {

// Unlike a Region, it keeps its elements in order, so that two can be paired.
struct Array {
  const void* start;
  uint64_t element_bytes;
  // The last is the innermost. Where two arrays differ in shape, one is broadcast as torch does.
  std::vector<Region::Repeat> axes;
};

class WorkFlow {
 public:
  enum class Dependence {
    // Each element of the result on the one at its place in any operand; or in all, as for AND,
    // where one clean operand may mask the others.
    any_operand,
    all_operands,
    // As `any_operand`, but a result of 0 is clean: a mask gave it, since 0 times NaN is NaN.
    unless_zero,
    // The result is one number, which comes from all elements. With no result, the host gets it.
    all_elements,
  };

  // Whether a kernel may have stored a tainted value in this allocation.
  static bool may_hold_results(const void* pointer);

  void copies(Array from, Array to) { copies_.push_back({std::move(from), std::move(to)}); }
  // Before the work runs, since it may change its operands.
  void computes(Dependence dependence, const std::vector<Array>& operands);
  // For an operand of a matrix product: each element of the result depends on all that are at its
  // place along the first axis. Bytes that nobody wrote count too, since nothing masks them here.
  void sums(const Array& terms, const CallSite& site);
  void gives(Array result) { result_ = std::move(result); }
  // For a result that turns out to depend on them in some other way.
  void drops_operands() { operands_.clear(); }

  // When the work has succeeded: for each region that it wrote, and then once.
  static void has_written(const Region& region);
  void finish(const CallSite& site) const;

 private:
  struct Operand {
    // For each element in turn, the number of its Trail, or 0.
    std::vector<uint16_t> trails;
    std::vector<Region::Repeat> axes;
  };

  std::vector<uint16_t> trails_of(const Array& result) const;
  void give_result(const CallSite& site) const;

  std::vector<std::pair<Array, Array>> copies_;
  Dependence dependence_ = Dependence::any_operand;
  std::vector<Operand> operands_;
  std::optional<Array> result_;
};

}  // namespace emulator::taint
