#include "checks/races/clock.h"

#include <algorithm>

namespace emulator::races {
namespace {

// The root is block 0. Any other is in child `(block - 1) % kChildren`, which knows it by the
// number `(block - 1) / kChildren`.
constexpr uint32_t kChildren = 4;

void keep_later(Times& times, const Times& others) {
  for (size_t wave = 0; wave < times.size(); ++wave) {
    times[wave] = std::max(times[wave], others[wave]);
  }
}

}  // namespace

struct Clock::Node {
  Times times{};
  std::array<Link, kChildren> children;

  bool operator==(const Node&) const = default;
};

const Times& Clock::times(uint32_t block) const {
  static constexpr Times kUnknown{};
  const Node* node = root_.get();
  for (; node && block; block = (block - 1) / kChildren) {
    node = node->children[(block - 1) % kChildren].get();
  }
  return node ? node->times : kUnknown;
}

void Clock::advance(uint32_t block, const Times& times) { root_ = advanced(root_, block, times); }
void Clock::join(const Clock& other) { root_ = joined(root_, other.root_); }

[[gnu::noinline]] Clock::Link Clock::advanced(const Link& link, uint32_t block,
                                              const Times& times) {
  Node node = link ? *link : Node{};
  if (block) {
    Link& child = node.children[(block - 1) % kChildren];
    child = advanced(child, (block - 1) / kChildren, times);
  } else {
    keep_later(node.times, times);
  }
  return link && node == *link ? link : std::make_shared<Node>(std::move(node));
}

// It returns one of the two wherever it can, so that later joins stop there at once.
[[gnu::noinline]] Clock::Link Clock::joined(const Link& first, const Link& second) {
  if (!first || first == second) return second;
  if (!second) return first;
  ++steps_;
  Node node{first->times};
  keep_later(node.times, second->times);
  for (uint32_t child = 0; child < kChildren; ++child) {
    node.children[child] = joined(first->children[child], second->children[child]);
  }
  if (node == *second) return second;
  return node == *first ? first : std::make_shared<Node>(std::move(node));
}

}  // namespace emulator::races
