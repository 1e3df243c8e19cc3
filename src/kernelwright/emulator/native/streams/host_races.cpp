#include "streams/host_races.h"

#include <sys/mman.h>

#include "streams/page_faults.h"
#include "streams/reports.h"
#include "streams/state.h"

namespace emulator::streams {
namespace {

// Each protected run of pages costs the process two of its 65,530 mappings.
constexpr size_t kMaxWatched = 1024;
constexpr size_t kMaxRuns = 4;

// By their start.
std::map<uint64_t, Allocation>& watched() {
  static auto& all = *new std::map<uint64_t, Allocation>;
  return all;
}

Pages pages_of(const Allocation& allocation) {
  return {allocation.start / kPageBytes,
          (allocation.start + allocation.size + kPageBytes - 1) / kPageBytes};
}

void protect(Pages pages, int rights) {
  mprotect(reinterpret_cast<void*>(pages.first * kPageBytes),
           (pages.end - pages.first) * kPageBytes, rights);
}

bool is_certain(const Use& use) { return !use.is_partial && !use.is_inherited; }

// A system call fails on a protected page, with no signal. So in the host's own memory a page is
// protected only if every byte of it is in use, and no sound program can pass it to one.
std::vector<Pages> pages_in_use(const Allocation& allocation, bool only_written) {
  ByteSet bytes;
  for (const Use& use : state().histories[allocation.start].uses) {
    if (is_certain(use) && (use.is_write() || !only_written)) bytes.add(use.bytes);
  }
  if (bytes.is_empty()) return {};
  const bool is_hosts = allocation.space != Space::device;
  const uint64_t end = allocation.start + allocation.size;
  if (is_hosts) bytes.add(ByteSet({reinterpret_cast<void*>(end), -end % kPageBytes}));
  return bytes.pages(is_hosts, kMaxRuns);
}

// Says whether the access races.
bool check_host_access(const Allocation& allocation, uint64_t address, bool is_write) {
  if (work_in_progress) return false;
  const CallSite site = CallSite::of_caller_and_python();
  // On the emulator torch's CPU code does some of a GPU's work, such as resizing. And which of an
  // op's threads comes first would vary, so only the one that knows the line reports.
  const bool is_torchs =
      site.library().starts_with("libtorch") || site.library().starts_with("libc10");
  if (is_torchs && (allocation.space == Space::device || !site.has_python_line())) return false;

  const ByteSet byte({reinterpret_cast<void*>(address), 1});
  std::lock_guard lock(state().mutex);
  for (const Use& use : state().histories[allocation.start].uses) {
    if (is_certain(use) && (is_write || use.is_write()) && !state().order.has_ended(use.moment) &&
        use.bytes.overlaps(byte)) {
      report_host_race(use, site, is_write);
      return true;
    }
  }
  return false;
}

bool can_watch(const Allocation& allocation) {
  // Registered memory is the program's own, and may be freed or be read-only.
  const Space space = allocation.space;
  return space != Space::registered && space != Space::code && space != Space::heap;
}

bool handle_page_fault(uint64_t address, bool is_write) {
  const uint64_t page = address / kPageBytes;
  const std::optional<Allocation> allocation = allocation_at(page * kPageBytes);
  if (!allocation || !can_watch(*allocation)) return false;
  if (check_host_access(*allocation, address, is_write)) stop_watching(allocation->start);
  protect({page, page + 1}, PROT_READ | PROT_WRITE);
  return true;
}

}  // namespace

void watch(const Allocation& allocation) {
  stop_watching(allocation.start);
  if (!can_watch(allocation) || watched().size() == kMaxWatched) return;
  state().histories[allocation.start].drop_ended(state().order);
  const std::vector<Pages> used = pages_in_use(allocation, false);
  if (used.empty()) return;
  catch_page_faults(handle_page_fault);
  watched()[allocation.start] = allocation;
  for (const Pages pages : used) protect(pages, PROT_READ);
  for (const Pages pages : pages_in_use(allocation, true)) protect(pages, PROT_NONE);
}

void stop_watching_ended_work() {
  std::vector<Allocation> changed;
  for (const auto& [start, allocation] : watched()) {
    if (state().histories[start].drop_ended(state().order)) changed.push_back(allocation);
  }
  for (const Allocation& allocation : changed) watch(allocation);
}

void stop_watching(uint64_t address) {
  std::lock_guard lock(state().mutex);
  auto found = watched().upper_bound(address);
  if (found == watched().begin() || !(--found)->second.holds(address, 1)) return;
  protect(pages_of(found->second), PROT_READ | PROT_WRITE);
  watched().erase(found);
}

}  // namespace emulator::streams
