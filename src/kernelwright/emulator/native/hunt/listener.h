// What watches a launch that is run again. It gets the events in place of the checks, which have
// had their turn, and whose state is that of a later time.
#pragma once

#include "isa/common/events.h"

namespace emulator::hunt {

struct Listener {
  virtual ~Listener() = default;
  virtual void on(Block&, const event::BlockStart&) {}
  virtual void on(Wave&, const event::Step&) {}
  virtual void on(Wave&, const event::Load&) {}
  virtual void on(Wave&, const event::Store&) {}
  virtual void on(Wave&, const event::Atomic&) {}
  virtual void on(Wave&, const event::ScalarLoad&) {}
  virtual void on(Wave&, const event::LaneGather&) {}
  virtual void on(Wave&, const event::LaneSwap&) {}
  virtual void on(Wave&, const event::LaneTranspose&) {}
  virtual void on(Wave&, const event::LaneRead&) {}
  virtual void on(Wave&, const event::LaneWrite&) {}
  virtual void on(Wave&, const event::VectorCompute&) {}
  virtual void on(Wave&, const event::MatrixCompute&) {}
  virtual void on(Wave&, const event::ScalarCompute&) {}
  virtual void on(Wave&, const event::ScalarWrite&) {}
  virtual void on(Wave&, const event::Branch&) {}
  virtual void on(Wave&, const event::OperandUse&) {}
};

}  // namespace emulator::hunt
