// The buffer through which device code asks the host to print, or for memory.
#pragma once

#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/memory.h"
#include "engine/wave.h"

namespace emulator {

struct Printed {
  uint64_t block;
  bool is_error;
  std::string text;
};

// Prints the output of blocks up to `last_block` in the order of the blocks, so that it repeats.
void print_in_order(std::vector<Printed>& printed, uint64_t last_block);

// Each core has its own, so a request always comes from the block that is running.
class HostCalls {
 public:
  HostCalls();

  // Makes the buffer ready for a launch, and returns its address.
  uint64_t reset();
  Allocation memory() const;
  bool has_requests() const;
  // Answers the requests that are waiting, and says whether there were any.
  bool serve(const Wave& wave);

  // The last line that this block wrote to stderr, which is a failed assert's message.
  std::string last_error(uint64_t block) const;
  void take_output(std::vector<Printed>& all);

 private:
  struct Buffer;
  void continue_message(const Wave& wave, uint64_t* slots);

  std::unique_ptr<Buffer, void (*)(void*)> buffer_;
  std::map<uint64_t, std::vector<uint64_t>> messages_;
  uint64_t last_message_ = 0;
  std::vector<Printed> printed_;
  size_t printed_bytes_ = 0;
};

}  // namespace emulator
