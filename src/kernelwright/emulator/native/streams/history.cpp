#include "streams/history.h"

namespace emulator::streams {
namespace {

// Of one kind and one stream.
constexpr size_t kMaxUses = 16;

bool are_alike(const Use& one, const Use& other) {
  return one.moment.stream == other.moment.stream && one.kind == other.kind &&
         one.is_partial == other.is_partial && one.is_inherited == other.is_inherited;
}

// Whatever races with the earlier use in bytes of the later one races with that too.
void supersede(Use& earlier, const Use& later) {
  if (later.kind != Kind::write && later.kind != earlier.kind) return;
  if (!earlier.is_partial && !later.is_partial) return earlier.bytes.remove(later.bytes);
  const bool is_repeated = are_alike(earlier, later) && earlier.origin == later.origin;
  if ((is_repeated || !later.is_partial) && later.bytes.contains(earlier.bytes)) earlier.bytes = {};
}

}  // namespace

bool Use::meets(const Use& other) const {
  if (is_partial) return !other.is_partial && other.bytes.contains(bytes);
  return other.is_partial ? bytes.contains(other.bytes) : bytes.overlaps(other.bytes);
}

void History::add(Use use, const Order& order) {
  if (use.kind == Kind::rewrite) use.kind = Kind::write;
  Use* twin = nullptr;
  for (Use& earlier : uses) {
    if (are_alike(earlier, use) && !use.is_partial && earlier.moment == use.moment &&
        earlier.origin == use.origin) {
      twin = &earlier;
    } else if (order.is_before(earlier.moment, use.moment.stream)) {
      supersede(earlier, use);
    }
  }
  if (twin) {
    twin->bytes.add(use.bytes);
    twin->has_fence |= use.has_fence;
  }
  std::erase_if(uses, [](const Use& each) { return each.bytes.is_empty(); });
  if (twin) return;
  keep_short(use);
  uses.push_back(std::move(use));
}

bool History::drop_ended(const Order& order) {
  return std::erase_if(uses, [&](const Use& use) { return order.has_ended(use.moment); });
}

// The two oldest become one, at the earlier moment. That may hide a race, but invents none.
void History::keep_short(const Use& newest) {
  std::vector<size_t> alike;
  for (size_t index = 0; index < uses.size(); ++index) {
    if (are_alike(uses[index], newest)) alike.push_back(index);
  }
  if (alike.size() < kMaxUses) return;
  static const Origin& several = *new Origin{nullptr, "earlier work", {}};
  Use &oldest = uses[alike[0]], &next = uses[alike[1]];
  if (!oldest.is_partial) {
    oldest.bytes.add(next.bytes);
    oldest.has_fence |= next.has_fence;
    if (oldest.origin != next.origin) oldest.origin = &several;
  }
  uses.erase(uses.begin() + alike[1]);
}

}  // namespace emulator::streams
