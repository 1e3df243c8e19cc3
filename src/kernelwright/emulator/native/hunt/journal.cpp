#include "hunt/journal.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "engine/memory.h"

namespace emulator::hunt {
namespace {

constexpr size_t kMaxEntries = 1 << 14;
constexpr size_t kMaxRuns = 1024;

std::atomic<bool> has_begun = false;
std::atomic<uint64_t> current_epoch = 0;
thread_local bool has_drawn = false;
Recording* current_recording = nullptr;

void count_launch(Journal& all, const Launch& launch) {
  ++all.launches;
  if (!all.runs.empty()) {
    LaunchRun& last = all.runs.back();
    if (last.grid == launch.grid && last.block == launch.block &&
        last.symbol == launch.kernel.symbol) {
      ++last.count;
      return;
    }
  }
  if (all.runs.size() == kMaxRuns) all.runs.pop_front();
  all.runs.push_back(
      {launch.kernel.symbol, launch.kernel.object->library(), launch.grid, launch.block, 1});
}

// Null if the running launch has all that there may be.
std::unique_ptr<uint8_t[]> take_page(Journal& all) {
  if (all.spare_pages.empty() && all.page_count < kMaxSavedBytes / kPageBytes) {
    ++all.page_count;
    return std::unique_ptr<uint8_t[]>(new uint8_t[kPageBytes]);
  }
  while (all.spare_pages.empty() && !all.entries.empty()) all.drop_oldest();
  if (all.spare_pages.empty()) return nullptr;
  std::unique_ptr<uint8_t[]> page = std::move(all.spare_pages.back());
  all.spare_pages.pop_back();
  return page;
}

}  // namespace

// Never destroyed: kernels are still launched while the process exits.
Journal& journal() {
  static Journal& only = *new Journal;
  return only;
}

void Journal::release_pages(SavedLaunch& launch) {
  for (auto& [address, page] : launch.pages) spare_pages.push_back(std::move(page.content));
  launch.pages.clear();
}

void Journal::drop_oldest() {
  if (auto* launch = std::get_if<SavedLaunch>(&entries.front())) release_pages(*launch);
  entries.pop_front();
  ++dropped;
}

void Journal::add(Entry entry) {
  if (entries.size() == kMaxEntries) drop_oldest();
  entries.push_back(std::move(entry));
}

void begin_test() {
  Journal& all = journal();
  std::lock_guard lock(all.mutex);
  while (!all.entries.empty()) all.drop_oldest();
  all.runs.clear();
  all.dropped = all.launches = 0;
  ++current_epoch;
  has_begun = true;
}

bool is_recording() { return has_begun; }

uint64_t epoch() { return current_epoch; }

void note_draw() { has_drawn = has_begun; }

void record(Operation operation) {
  if (std::exchange(has_drawn, false)) operation.kind = Operation::random;
  if (operation.writes.empty()) return;
  std::lock_guard lock(journal().mutex);
  journal().add(std::move(operation));
}

uint64_t position() {
  std::lock_guard lock(journal().mutex);
  return journal().dropped + journal().entries.size();
}

Recording::Recording(const Launch& launch)
    : saved_{&launch.kernel, launch.grid, launch.block, launch.dynamic_shared_bytes,
             launch.is_cooperative} {
  if (!has_begun) return;
  void** given = launch.arguments;
  for (const Argument& argument : launch.kernel.arguments) {
    if (argument.kind.starts_with("hidden_")) continue;
    saved_.arguments.emplace_back(static_cast<const char*>(*given++), argument.size);
  }
  std::lock_guard lock(journal().mutex);
  count_launch(journal(), launch);
  number = ++current_epoch;
  current_recording = this;
}

Recording::~Recording() {
  if (current_recording != this) return;
  current_recording = nullptr;
  std::lock_guard lock(journal().mutex);
  journal().add(std::move(saved_));
}

Recording* Recording::current() {
  if (!current_recording) return nullptr;
  return current_recording->has_given_up_ ? nullptr : current_recording;
}

void Recording::save(uint64_t address, bool is_write) {
  // Held during the copy, so that no other core writes to the page meanwhile.
  std::lock_guard lock(journal().mutex);
  if (saved_.obstacle) return;
  const uint64_t start = address & -kPageBytes;
  if (const auto known = saved_.pages.find(start); known != saved_.pages.end()) {
    known->second.is_written |= is_write;
    return;
  }
  const std::optional<Allocation> allocation = allocation_at(address);
  // The launch's own memory, such as its arguments, is made anew when it runs again.
  if (!allocation) return;
  if (allocation->space == Space::registered) return give_up("host-memory");
  SavedPage page{take_page(journal())};
  if (!page.content) return give_up("too-large");
  page.bytes = std::min(kPageBytes, allocation->start + allocation->size - start);
  page.is_written = is_write;
  std::memcpy(page.content.get(), reinterpret_cast<const void*>(start), page.bytes);
  saved_.pages.emplace(start, std::move(page));
}

void Recording::give_up(const char* obstacle) {
  saved_.obstacle = obstacle;
  has_given_up_ = true;
  journal().release_pages(saved_);
}

}  // namespace emulator::hunt
