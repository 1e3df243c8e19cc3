// Whether two uses of the same bytes race, and how much that matters.
#pragma once

#include "checks/races/history.h"

namespace emulator::races {

enum class Order { ordered, lacks_acquire, lacks_release, unordered };

enum class Verdict {
  sound,
  // A sound program might do this: the writes of which any may win, say.
  doubtful,
  wrong,
  // The rest are for a read, and count only if its value is used.
  wrong_if_used,
  // A look at what atomics or volatile stores change. It is doubtful if it only decides a branch.
  peek,
  // Both are volatile, which is how a flag looks. It is doubtful if the reader stores the value,
  // and writes to those bytes too.
  lost_update,
};

// `later` is the access of a wave of this block that is about to take effect.
Order order_of(const Ordering& ordering, const Use& earlier, const Use& later);
// The bytes that both use, less those where only one value is at stake.
Bytes disputed_bytes(const Use& earlier, const Use& later, Bytes changed_by_later);
Verdict verdict_on(const Use& earlier, const Use& later, Order order);

}  // namespace emulator::races
