#include "hunt/trace.h"

#include <algorithm>
#include <set>

#include "hunt/replay.h"

namespace emulator::hunt {
namespace {

// A loop that reuses its tensors would make every one of its launches seem to matter.
constexpr int kMaxLaunches = 32;

class NeededPages {
 public:
  void add(uint64_t start, uint64_t end) {
    for (uint64_t page = start & -kPageBytes; page < end; page += kPageBytes) pages_.insert(page);
  }

  void add_inputs(const SavedLaunch& launch) {
    for (const auto& [address, page] : launch.pages) pages_.insert(address);
  }
  void add_inputs(const Operation& operation) {
    for (const View& view : operation.reads) add(view.address, view.end());
  }

  bool is_written_by(const SavedLaunch& launch) const {
    return std::ranges::any_of(launch.pages, [&](const auto& each) {
      return each.second.is_written && pages_.contains(each.first);
    });
  }
  bool is_written_by(const Operation& operation) const {
    return std::ranges::any_of(operation.writes, [&](const View& view) {
      const auto first = pages_.lower_bound(view.address & -kPageBytes);
      return first != pages_.end() && *first < view.end();
    });
  }

 private:
  std::set<uint64_t> pages_;
};

// The latest first.
std::vector<const Entry*> entries_behind(const std::vector<Element>& elements, size_t count) {
  NeededPages needed;
  for (const auto& [address, bytes] : elements) needed.add(address, address + bytes);
  std::vector<const Entry*> found;
  for (int launches = 0; launches < kMaxLaunches && count--;) {
    const Entry& entry = journal().entries[count];
    const auto* launch = std::get_if<SavedLaunch>(&entry);
    // It may have overwritten anything that came before.
    if (launch && launch->obstacle) break;
    const auto matters = [&](const auto& each) { return needed.is_written_by(each); };
    if (!elements.empty() && !std::visit(matters, entry)) continue;
    std::visit([&](const auto& each) { needed.add_inputs(each); }, entry);
    found.push_back(&entry);
    launches += launch != nullptr;
  }
  return found;
}

}  // namespace

void trace(Tracer& tracer, const std::vector<Element>& elements, size_t count) {
  const std::vector<const Entry*> entries = entries_behind(elements, count);
  for (auto each = entries.rbegin(); each != entries.rend(); ++each) {
    if (const auto* launch = std::get_if<SavedLaunch>(*each)) {
      replay(*launch, tracer);
    } else {
      tracer.memory.apply(std::get<Operation>(**each));
    }
  }
}

}  // namespace emulator::hunt
