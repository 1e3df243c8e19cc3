// Data-parallel primitives: a modifier that makes each lane read another lane's first operand.
#pragma once

#include "engine/lanes.h"
#include "isa/common/line.h"

namespace emulator {

class Dpp {
 public:
  explicit Dpp(Line& line);

  // The lanes that write a result.
  Mask writing_lanes(Mask exec) const;
  // A lane whose source is absent or inactive gets zero.
  void permute(Mask exec, const uint32_t* from, uint32_t* to) const;

 private:
  // The lanes whose source exists and is active.
  Mask with_source(Mask exec) const;

  std::array<uint32_t, kLanes> sources_;
  Mask with_any_source_ = 0;
  Mask enabled_ = 0;
  bool writes_without_source_;
};

}  // namespace emulator
