// What the running test has done on the device: enough to run each of its launches again, if the
// test fails. Nothing is kept until `begin_test` is called.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <variant>

#include "engine/launch.h"
#include "hunt/operations.h"

namespace emulator::hunt {

// Memory is saved in aligned pieces of this size, so the cost follows what a kernel uses.
constexpr uint64_t kPageBytes = 4096;
// The oldest entries make way beyond this.
constexpr uint64_t kMaxSavedBytes = 64 << 20;

// A page as it was before a launch first used it.
struct SavedPage {
  std::unique_ptr<uint8_t[]> content;
  // The allocation may end within the page.
  uint32_t bytes = 0;
  bool is_written = false;
};

struct SavedLaunch {
  const Kernel* kernel;
  Dim3 grid;
  Dim3 block;
  size_t dynamic_shared_bytes;
  bool is_cooperative;
  std::vector<std::string> arguments = {};
  // By their addresses.
  std::unordered_map<uint64_t, SavedPage> pages = {};
  // Why it cannot be run again, if it cannot: "too-large" or "host-memory".
  const char* obstacle = nullptr;
};

using Entry = std::variant<SavedLaunch, Operation>;

// Launches in a row that are alike. It holds names, since the kernel may have been unloaded since.
struct LaunchRun {
  std::string symbol;
  std::string library;
  Dim3 grid;
  Dim3 block;
  uint64_t count;
};

struct Journal {
  void drop_oldest();
  void release_pages(SavedLaunch& launch);
  void add(Entry entry);

  std::mutex mutex;
  std::deque<Entry> entries;
  // How many entries of this test came before those.
  uint64_t dropped = 0;
  std::deque<LaunchRun> runs;
  uint64_t launches = 0;
  // Memory that has been used before is several times as quick to fill as fresh memory.
  std::vector<std::unique_ptr<uint8_t[]>> spare_pages;
  uint64_t page_count = 0;
};

Journal& journal();
// Forgets the last test.
void begin_test();

// Adds a launch to the journal. It lives for as long as the kernel runs, and one does at a time.
class Recording {
 public:
  explicit Recording(const Launch& launch);
  ~Recording();

  // Null if nothing is being kept.
  static Recording* current();
  // Saves the page that holds this address, unless that is done. Any core may call it.
  void save(uint64_t address, bool is_write);

  // Tells this launch from all others.
  uint64_t number = 0;

 private:
  void give_up(const char* obstacle);

  SavedLaunch saved_;
  std::atomic<bool> has_given_up_ = false;
};

}  // namespace emulator::hunt
