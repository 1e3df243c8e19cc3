#include "hunt/operations.h"

#include <algorithm>
#include <numeric>

#include "engine/memory.h"

namespace emulator::hunt {

uint64_t View::end() const {
  uint64_t last = address;
  for (const auto& [size, stride] : axes) {
    if (size == 0) return address;
    last += (size - 1) * stride;
  }
  return last + element_bytes;
}

std::optional<std::vector<uint64_t>> View::index_of(uint64_t byte) const {
  if (byte < address || byte >= end()) return std::nullopt;
  // The elements of a view that is written do not overlap, so the longest stride decides first.
  std::vector<size_t> order(axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater{}, [&](size_t axis) { return axes[axis].stride; });
  std::vector<uint64_t> index(axes.size());
  uint64_t rest = byte - address;
  for (const size_t axis : order) {
    const auto [size, stride] = axes[axis];
    index[axis] = stride ? std::min(rest / stride, size - 1) : 0;
    rest -= index[axis] * stride;
  }
  return rest < element_bytes ? std::optional(index) : std::nullopt;
}

uint64_t View::address_of(const std::vector<uint64_t>& index) const {
  uint64_t found = address;
  for (size_t axis = 0; axis < axes.size(); ++axis) found += index[axis] * axes[axis].stride;
  return found;
}

void Operation::add(const Region& region, bool is_written, bool is_partial) {
  if (region.is_empty()) return;
  View view{region.start(), region.run_bytes(), {}};
  for (const auto [count, stride] : region.repeats()) view.axes.push_back({count, stride});
  (is_written ? writes : reads).push_back(std::move(view));
  writes_only_some |= is_written && is_partial;
}

void record_copy(std::string name, View to, View from, bool is_source_followed) {
  const bool is_from_device = allocation_at(from.address).has_value();
  Operation copy{std::move(name), Operation::from_host, {to}};
  if (is_from_device || is_source_followed) {
    const std::optional<Allocation> target = allocation_at(to.address);
    copy.kind = Operation::copy;
    copy.reads = {std::move(from)};
    copy.reads_back = is_from_device && !(target && target->space == Space::device);
  }
  record(std::move(copy));
}

}  // namespace emulator::hunt
