#include "hunt/last_writer.h"

#include <algorithm>

#include "engine/block.h"
#include "hunt/replay.h"

namespace emulator::hunt {
namespace {

struct WriteWatcher : Listener {
  explicit WriteWatcher(Element element) : element(element) {}

  void on(Wave& wave, const event::Store& store) override { watch(wave, store.access, false); }
  void on(Wave& wave, const event::Atomic& atomic) override { watch(wave, atomic.access, true); }

  void watch(const Wave& wave, const Access& access, bool is_atomic) {
    for (const int lane : lanes_of(access.global_lanes())) {
      const uint64_t start = access.address(lane);
      if (start >= element.address + element.bytes || start + access.bytes <= element.address) {
        continue;
      }
      const Block& block = *wave.block;
      last = {wave.stack(), block.position(), block.thread(wave.index * kLanes + lane), is_atomic};
    }
  }

  const Element element;
  std::optional<Write> last;
};

std::optional<Write> last_write(const SavedLaunch& launch, Element element) {
  const auto page = launch.pages.find(element.address & -kPageBytes);
  if (page == launch.pages.end() || !page->second.is_written) return std::nullopt;
  WriteWatcher watcher(element);
  replay(launch, watcher);
  const auto* value = reinterpret_cast<const uint8_t*>(element.address);
  if (watcher.last) watcher.last->value.assign(value, value + element.bytes);
  return watcher.last;
}

// Where a copy took the element from. Absent if it converted only a part of the element.
std::optional<Element> source_of(const Operation& copy, Element element) {
  const View &to = copy.writes[0], &from = copy.reads[0];
  const std::vector<uint64_t> index = *to.index_of(element.address);
  const uint64_t offset = element.address - to.address_of(index);
  if (std::string_view(to.type) == from.type) {
    return Element{from.address_of(index) + offset, element.bytes};
  }
  if (offset || element.bytes != to.element_bytes) return std::nullopt;
  return Element{from.address_of(index), from.element_bytes};
}

}  // namespace

LastWriter find_last_writer(Element element, size_t count) {
  LastWriter found;
  const auto holds_it = [&](const View& view) {
    return view.index_of(element.address).has_value();
  };
  while (count--) {
    const Entry& entry = journal().entries[count];
    if (const auto* launch = std::get_if<SavedLaunch>(&entry)) {
      found.write = last_write(*launch, element);
      if (!found.write && !launch->obstacle) continue;
    } else {
      const Operation& operation = std::get<Operation>(entry);
      if (std::ranges::none_of(operation.writes, holds_it)) continue;
      const bool is_copy = operation.kind == Operation::copy;
      if (const auto source = is_copy ? source_of(operation, element) : std::nullopt) {
        found.copies.push_back(&operation);
        element = *source;
        continue;
      }
    }
    found.entry = &entry;
    break;
  }
  return found;
}

}  // namespace emulator::hunt
