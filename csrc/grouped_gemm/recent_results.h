// Remembers the results of a slow function, in bounded memory. The caller does the locking.
#pragma once

#include <cstddef>
#include <map>
#include <utility>

namespace megablocks::gpu {

// Holds the results of at least the last `kKept` keys that were used, and of twice that at most.
template <typename Key, typename Result, size_t kKept>
class RecentResults {
 public:
  template <typename Compute>
  Result find_or_compute(const Key& key, Compute compute) {
    if (const auto found = newer_.find(key); found != newer_.end()) return found->second;
    const auto found = older_.find(key);
    const Result result = found != older_.end() ? found->second : compute();
    if (newer_.size() == kKept) older_ = std::exchange(newer_, {});
    newer_.emplace(key, result);
    return result;
  }

 private:
  std::map<Key, Result> newer_;
  std::map<Key, Result> older_;
};

}  // namespace megablocks::gpu
