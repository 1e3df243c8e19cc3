// Data-parallel primitives: a modifier that makes each lane read another lane's first operand.
#pragma once

#include "engine/lanes.h"
#include "instructions/line.h"

namespace emulator {

class Dpp {
 public:
  explicit Dpp(Line& line);

  // The lanes that write a result.
  Mask writing_lanes(Mask exec) const;
  // A lane whose source is absent or inactive gets zero.
  void permute(Mask exec, const uint32_t* from, uint32_t* to) const;

 private:
  bool has_source(Mask exec, int lane) const {
    return sources_[lane] >= 0 && has_lane(exec, sources_[lane]);
  }

  std::array<int8_t, kLanes> sources_;
  Mask enabled_ = 0;
  bool writes_without_source_;
};

}  // namespace emulator
