// Puts copies in the journal element by element, so that a value can be followed back through
// `.cpu()`, `.float()` or `.contiguous()`.
#include <ATen/ops/copy_ops.h>

#include <map>
#include <mutex>

#include "engine/memory.h"
#include "torch/device.h"
#include "torch/hunt/watch.h"

namespace emulator::device {
namespace {

// The host's storages that a value from the device has been copied to. The host soon reuses an
// address, so the journal's word on one counts only while the same storage lies there.
class FollowedStorages {
 public:
  static FollowedStorages& only() {
    static FollowedStorages& all = *new FollowedStorages;
    return all;
  }

  bool has(uint64_t address) {
    std::lock_guard lock(mutex_);
    const auto after = storages_.upper_bound(address);
    if (after == storages_.begin()) return false;
    const auto& [start, each] = *std::prev(after);
    return address - start < each.bytes && !each.storage.expired();
  }

  void add(const c10::Storage& storage) {
    constexpr size_t kMaxStorages = 4096;
    const auto start = reinterpret_cast<uint64_t>(storage.data());
    // Destroyed after the lock is released, since that may wait for Python's.
    std::map<uint64_t, Followed> dropped;
    std::lock_guard lock(mutex_);
    if (storages_.size() == kMaxStorages) drop_expired(dropped, kMaxStorages / 2);
    auto each = storages_.lower_bound(start);
    while (each != storages_.end() && each->first < start + storage.nbytes()) {
      dropped.insert(storages_.extract(each++));
    }
    storages_.emplace(start, Followed{storage.getWeakStorageImpl(), storage.nbytes()});
  }

 private:
  struct Followed {
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;
    size_t bytes;
  };

  // If more than `most` are still alive, all go, so that this is seldom done.
  void drop_expired(std::map<uint64_t, Followed>& dropped, size_t most) {
    for (auto each = storages_.begin(); each != storages_.end();) {
      const auto current = each++;
      if (current->second.storage.expired()) dropped.insert(storages_.extract(current));
    }
    if (storages_.size() > most) dropped.merge(storages_);
  }

  std::mutex mutex_;
  std::map<uint64_t, Followed> storages_;
};

void record_copy(const at::Tensor& to, const at::Tensor& from) {
  const bool has_source = emulated_device_is_followed(from.const_data_ptr());
  if (!emulated_device_is_followed(to.const_data_ptr())) {
    if (!has_source) return;
    FollowedStorages::only().add(to.storage());
    const auto start = reinterpret_cast<uint64_t>(to.storage().data());
    // What the journal says of these addresses so far is about an earlier tensor.
    hunt::record({"", hunt::Operation::from_host, {{start, to.storage().nbytes(), {}}}});
  }
  hunt::record_copy("torch's copy_", view_of(to, to.sizes()), view_of(from, to.sizes()),
                    has_source);
}

at::Tensor& watched_copy(c10::DispatchKeySet keys, at::Tensor& to, const at::Tensor& from,
                         bool non_blocking) {
  at::Tensor& result = at::_ops::copy_::redispatch(keys & kAfterWatching, to, from, non_blocking);
  if (hunt::is_recording() && is_plain(to) && is_plain(from)) record_copy(to, from);
  return result;
}

}  // namespace

void watch_copies(torch::Library& aten) { aten.impl("copy_", watched_copy); }

DEVICE_EXPORT bool emulated_device_is_followed(const void* pointer) {
  const auto address = reinterpret_cast<uint64_t>(pointer);
  return allocation_at(address) || FollowedStorages::only().has(address);
}

}  // namespace emulator::device
