#include "checks/taint/work_flow.h"

#include <map>
#include <span>

#include "checks/taint/trails.h"
#include "engine/memory.h"
#include "engine/shadow.h"
#include "engine/waivers.h"

namespace emulator::taint {
namespace {

using Axes = std::vector<Region::Repeat>;

uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

Allocation allocation_of(const void* pointer) {
  return allocation_at(address_of(pointer)).value_or(Allocation{});
}

bool is_for_host(const Allocation& allocation) {
  return !allocation.shadow || allocation.is_host_visible();
}

Axes broadcast_to(const Axes& shape, const Axes& axes) {
  Axes wide = shape;
  for (size_t back = 1; back <= wide.size(); ++back) {
    Region::Repeat& axis = wide.end()[-back];
    const bool is_same = back <= axes.size() && axes.end()[-back].count == axis.count;
    axis.stride = is_same ? axes.end()[-back].stride : 0;
  }
  return wide;
}

// Calls `visit` with the addresses of each two elements that are at the same place.
template <typename Visit>
void each_pair(uint64_t first, std::span<const Region::Repeat> first_axes, uint64_t second,
               std::span<const Region::Repeat> second_axes, const Visit& visit) {
  if (first_axes.empty()) return visit(first, second);
  for (uint64_t index = 0; index < first_axes[0].count; ++index) {
    each_pair(first + index * first_axes[0].stride, first_axes.subspan(1),
              second + index * second_axes[0].stride, second_axes.subspan(1), visit);
  }
}

template <typename Visit>
void each_element(const Array& array, const Visit& visit) {
  each_pair(address_of(array.start), array.axes, 0, array.axes,
            [&](uint64_t address, uint64_t) { visit(address); });
}

// What kernels have stored in some bytes.
struct Contents {
  void add(const Shadow& shadow, uint64_t address, uint64_t bytes) {
    for (const uint64_t end = address + bytes; address < end; address += 4) {
      const uint32_t count = std::min<uint64_t>(4, end - address);
      const auto [bits, number] = shadow.read(address, count);
      for (uint32_t byte = 0; byte < count; ++byte) has_clean_byte |= !uint8_t(bits >> 8 * byte);
      if (!number || number == latest) continue;
      latest = number;
      if (!result && trail_numbered(number).kind & kComputed) result = number;
    }
  }

  // The trails of the last tainted value, and of the first that was computed.
  uint16_t latest = 0;
  uint16_t result = 0;
  bool has_clean_byte = false;
};

// Beside sound values it may be padding, which the host then drops.
void report_for_host(uint16_t number, bool has_sound_values, const CallSite& site) {
  const Trail& trail = trail_numbered(number);
  Fault fault{kUninitialised, "a value read from " + trail.memory + " reaches the host"};
  if (has_sound_values) fault.message += ", which is sound only if that ignores it as padding";
  fault.kernel = trail.kernel;
  fault.places = trail.places;
  fault.places.push_back(site.place("its use"));
  fault.is_warning = has_sound_values;
  record_unless_waived(fault);
}

void copy_array(const Array& from, const Array& to, const CallSite& site) {
  const Allocation source = allocation_of(from.start);
  if (!source.shadow || source.shadow->is_clean()) return;
  const Allocation target = allocation_of(to.start);
  if (is_for_host(target) && source.shadow->has_marks()) {
    Contents contents;
    Region(from.start, from.element_bytes, from.axes).each_run([&](uint64_t start, uint64_t bytes) {
      contents.add(*source.shadow, start, bytes);
    });
    if (contents.result) report_for_host(contents.result, contents.has_clean_byte, site);
  }
  if (!target.shadow) return;
  Axes to_axes = to.axes, from_axes = broadcast_to(to.axes, from.axes);
  uint64_t bytes = to.element_bytes;
  while (!to_axes.empty() && to_axes.back().stride == bytes && from_axes.back().stride == bytes) {
    bytes *= to_axes.back().count;
    to_axes.pop_back();
    from_axes.pop_back();
  }
  Shadow::Copied copied{UINT64_MAX};
  each_pair(address_of(to.start), to_axes, address_of(from.start), from_axes,
            [&](uint64_t address, uint64_t source_address) {
              if (!target.shadow->copy(address, *source.shadow, source_address, bytes)) return;
              copied = {std::min(copied.start, address), std::max(copied.end, address + bytes)};
            });
  if (!copied.end) return;
  copied.trail = number_of({kUnwrittenGlobal, unwritten_global(source.size), {site.place("")}});
  target.shadow->copied = copied;
}

uint16_t trail_of_result(uint16_t number, const CallSite& site) {
  Trail trail = trail_numbered(number);
  if (trail.kind & kComputed) return number;
  trail.kind |= kComputed;
  trail.places.push_back(site.place("the computation"));
  return number_of(trail);
}

// The top bit is left out for the sake of -0.
bool is_zero(uint64_t address, uint64_t bytes) {
  const std::span element(reinterpret_cast<const uint8_t*>(address), bytes);
  return !(element.back() & 0x7f) &&
         std::ranges::none_of(element.first(bytes - 1), std::identity{});
}

uint16_t first_trail(std::span<const uint16_t> trails) {
  const auto found = std::ranges::find_if(trails, std::identity{});
  return found == trails.end() ? 0 : *found;
}

}  // namespace

bool WorkFlow::may_hold_results(const void* pointer) {
  const Shadow* shadow = allocation_of(pointer).shadow;
  return shadow && !shadow->is_clean() && shadow->has_marks();
}

void WorkFlow::computes(Dependence dependence, const std::vector<Array>& operands) {
  dependence_ = dependence;
  for (const Array& array : operands) {
    Operand& operand = operands_.emplace_back();
    if (!may_hold_results(array.start)) {
      operand.trails = {0};
      continue;
    }
    const Shadow& shadow = *allocation_of(array.start).shadow;
    each_element(array, [&](uint64_t address) {
      Contents contents;
      contents.add(shadow, address, array.element_bytes);
      operand.trails.push_back(contents.latest);
    });
    operand.axes = array.axes;
    uint64_t stride = 1;
    for (auto axis = operand.axes.rbegin(); axis != operand.axes.rend(); ++axis) {
      axis->stride = std::exchange(stride, stride * axis->count);
    }
  }
}

void WorkFlow::sums(const Array& terms, const CallSite& site) {
  const Allocation source = allocation_of(terms.start);
  if (!source.shadow || source.shadow->is_clean()) return;
  Axes places = terms.axes;
  places[0].stride = 0;
  uint64_t count = 1;
  for (Region::Repeat& axis : std::span(places).subspan(1)) {
    axis.stride = std::exchange(count, count * axis.count);
  }
  std::vector<uint16_t> trails(count);
  uint16_t never_written = 0;
  each_pair(address_of(terms.start), terms.axes, 0, places, [&](uint64_t address, uint64_t place) {
    if (trails[place] || !source.shadow->has_unwritten(address, terms.element_bytes)) return;
    Contents contents;
    contents.add(*source.shadow, address, terms.element_bytes);
    if (!contents.latest && !never_written) {
      never_written =
          number_of({kUnwrittenGlobal, unwritten_global(source.size), {site.place("the read")}});
    }
    trails[place] = contents.latest ? contents.latest : never_written;
  });
  if (first_trail(trails)) operands_.push_back({trails, {places.begin() + 1, places.end()}});
}

void WorkFlow::has_written(const Region& region) {
  const std::optional<Allocation> allocation = allocation_at(region.start());
  if (!allocation || !allocation->shadow || allocation->shadow->is_clean()) return;
  Shadow& shadow = *allocation->shadow;
  region.each_run([&](uint64_t start, uint64_t bytes) { shadow.note_written(start, bytes); });
  shadow.settle();
}

// For each of its elements in turn.
std::vector<uint16_t> WorkFlow::trails_of(const Array& result) const {
  // What each element has if one tainted operand is enough, and if it takes all.
  std::vector<uint16_t> of_any, of_all;
  for (const Operand& operand : operands_) {
    size_t index = 0;
    const auto add = [&](uint16_t trail) {
      if (index == of_any.size()) {
        of_any.push_back(trail);
        of_all.push_back(trail);
      }
      if (!of_any[index]) of_any[index] = trail;
      if (!trail) of_all[index] = 0;
      ++index;
    };
    if (dependence_ == Dependence::all_elements) {
      add(first_trail(operand.trails));
      continue;
    }
    each_pair(0, result.axes, 0, broadcast_to(result.axes, operand.axes),
              [&](uint64_t, uint64_t place) { add(operand.trails[place]); });
  }
  if (dependence_ == Dependence::unless_zero && result_) {
    size_t index = 0;
    each_element(result, [&](uint64_t address) {
      // Only a clean operand can be the mask.
      if (is_zero(address, result.element_bytes)) of_any[index] = of_all[index];
      ++index;
    });
  }
  return dependence_ == Dependence::all_operands ? of_all : of_any;
}

void WorkFlow::give_result(const CallSite& site) const {
  const Array result = result_.value_or(Array{});
  const std::vector<uint16_t> trails = trails_of(result);
  const uint16_t first = first_trail(trails);
  if (!first) return;
  const Allocation target = allocation_of(result.start);
  if (is_for_host(target)) return report_for_host(first, std::ranges::count(trails, 0), site);
  std::map<uint16_t, uint16_t> computed;
  auto next = trails.begin();
  each_element(result, [&](uint64_t address) {
    const uint16_t number = *next++;
    if (!number) return;
    uint16_t& trail = computed[number];
    if (!trail) trail = trail_of_result(number, site);
    for (uint64_t byte = address; trail && byte < address + result.element_bytes; ++byte) {
      target.shadow->mark(byte, {0xff, *reinterpret_cast<const uint8_t*>(byte), trail, true});
    }
  });
}

void WorkFlow::finish(const CallSite& site) const {
  for (const auto& [from, to] : copies_) copy_array(from, to, site);
  if (!operands_.empty()) give_result(site);
}

}  // namespace emulator::taint
