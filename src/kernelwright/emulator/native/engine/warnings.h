// The warnings of one launch, which are recorded when it ends.
#pragma once

#include <map>

#include "engine/records.h"

namespace emulator {

// Of the warnings with one key, it keeps the earliest block's, whatever order the blocks ran in.
class Warnings {
 public:
  void add(uint64_t block, Fault fault);
  void add(const Warnings& others);
  // Blocks after one that had a fault run only by chance, so theirs are left out.
  std::vector<Fault> up_to(uint64_t last_block) const;

 private:
  std::map<std::string, std::pair<uint64_t, Fault>> earliest_;
};

}  // namespace emulator
