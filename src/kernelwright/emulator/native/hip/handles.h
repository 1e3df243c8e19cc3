// The live objects behind one kind of handle, so that a stale handle is an error and not a crash.
#pragma once

#include <map>
#include <memory>
#include <mutex>

namespace emulator::hip {

template <typename Object>
class Handles {
 public:
  // Never destroyed: programs still use their handles while they exit.
  static Handles& all() {
    static Handles& only = *new Handles;
    return only;
  }

  template <typename Handle>
  Handle add(const Object& value) {
    auto object = std::make_unique<Object>(value);
    Object* address = object.get();
    std::lock_guard lock(mutex_);
    objects_[address] = std::move(object);
    return reinterpret_cast<Handle>(address);
  }

  Object* find(const void* handle) {
    std::lock_guard lock(mutex_);
    const auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : found->second.get();
  }

  bool remove(const void* handle) {
    std::lock_guard lock(mutex_);
    return objects_.erase(handle);
  }

 private:
  std::mutex mutex_;
  std::map<const void*, std::unique_ptr<Object>> objects_;
};

}  // namespace emulator::hip
