#include "checks/wait_counters.h"

#include <algorithm>

namespace emulator {
namespace {

// Follows one operation at a time along all paths, until each comes to a wait that covers it.
class PathSearch {
 public:
  explicit PathSearch(std::span<const Outline> function)
      : function_(function), visits_(function.size()) {}

  bool finds_early_use(size_t start, Outstanding::Counter counter) {
    ++search_;
    paths_.assign(1, {start + 1, Outstanding(function_[start], counter)});
    while (!paths_.empty()) {
      auto [position, outstanding] = paths_.back();
      paths_.pop_back();
      if (position == function_.size() || !is_new(position, outstanding)) continue;
      const Outline& next = function_[position];
      if (outstanding.is_needed_by(next)) return true;
      if (next.kind == Outline::barrier && outstanding.operation().is_hidden_store) return true;
      if (outstanding.ends_at(next)) continue;
      if (next.target) paths_.emplace_back(*next.target, outstanding);
      if (next.kind != Outline::jump) paths_.emplace_back(position + 1, outstanding);
    }
    return false;
  }

 private:
  struct Visit {
    size_t search = 0;
    int followers = 0;
  };

  // More followers only let a wait cover it sooner.
  bool is_new(size_t position, const Outstanding& outstanding) {
    Visit& visit = visits_[position];
    if (visit.search == search_ && visit.followers <= outstanding.followers()) return false;
    visit = {search_, outstanding.followers()};
    return true;
  }

  std::span<const Outline> function_;
  std::vector<Visit> visits_;
  std::vector<std::pair<size_t, Outstanding>> paths_;
  size_t search_ = 0;
};

}  // namespace

std::span<const Outstanding::Counter> Outstanding::counters_of(const Outline& operation) {
  static constexpr Counter kAll[] = {lgkmcnt, vmcnt, lgkmcnt_unordered};
  if (!operation.result.exists() && !operation.is_hidden_store) return {};
  if (operation.kind == Outline::shared) return {kAll, 1};
  if (operation.kind == Outline::scalar_memory) return {kAll + 2, 1};
  return {kAll + 1, operation.kind == Outline::flat ? 2u : 1u};
}

bool Outstanding::is_followed_by(const Outline& next) const {
  if (counter_ == lgkmcnt) return next.kind == Outline::shared;
  return counter_ == vmcnt && next.counts_in_vmcnt();
}

bool Outstanding::is_needed_by(const Outline& next) const {
  const auto is_result = [&](const Operand& operand) {
    return share_a_register(operand, operation_->result);
  };
  return std::ranges::any_of(next.operands, is_result) ||
         (is_result(next.result) && !is_followed_by(next));
}

bool Outstanding::ends_at(const Outline& next) {
  if (next.kind == Outline::wait) {
    return followers_ >= (counter_ == vmcnt ? next.vmcnt : next.lgkmcnt);
  }
  // A counter cannot hold more, so by then the oldest operation has ended.
  const int capacity = counter_ == vmcnt ? kMaxVmcnt : 15;
  followers_ += is_followed_by(next);
  return next.kind == Outline::leave || followers_ >= capacity;
}

bool always_waits(std::span<const Outline> function) {
  PathSearch search(function);
  for (size_t position = 0; position < function.size(); ++position) {
    for (const Outstanding::Counter counter : Outstanding::counters_of(function[position])) {
      if (search.finds_early_use(position, counter)) return false;
    }
  }
  return true;
}

}  // namespace emulator
