#include "engine/work.h"

#include "hunt/operations.h"
#include "streams/footprint.h"
#include "streams/host_races.h"
#include "streams/state.h"
#include "streams/streams.h"

namespace emulator {

Work::Work(std::string name, StreamHandle stream, CallSite site)
    : name_(std::move(name)), stream_(stream), site_(std::move(site)) {
  ++streams::work_in_progress;
}

Work::Work(const Kernel& kernel, StreamHandle stream, CallSite site)
    : Work("", stream, std::move(site)) {
  kernel_ = &kernel;
  streams::start_footprints(streams::may_overlap_other_work(stream));
}

Work::~Work() { --streams::work_in_progress; }

void Work::will_use(const void* pointer) {
  streams::stop_watching(reinterpret_cast<uint64_t>(pointer));
}

void Work::reads(Region region, Extent extent) {
  streams::stop_watching(region.start());
  stated_.push_back({std::move(region), extent, false});
}

void Work::writes(Region region, Extent extent) {
  streams::stop_watching(region.start());
  stated_.push_back({std::move(region), extent, true});
}

void Work::finish(bool host_waits) {
  if (!kernel_ && hunt::is_recording()) {
    hunt::Operation operation{name_};
    for (const auto& [region, extent, is_written] : stated_) {
      operation.add(region, is_written, extent == Extent::some);
    }
    hunt::record(std::move(operation));
  }
  for (const Stated& each : stated_) {
    if (each.is_written) flow.has_written(each.region);
  }
  flow.finish(site_);
  using streams::Kind;
  streams::Submission work = kernel_ ? streams::collect_footprints() : streams::Submission{};
  for (const auto& [region, extent, is_written] : stated_) {
    const std::optional<Allocation> allocation = allocation_at(region.start());
    if (!allocation || region.is_empty()) continue;
    work.uses.push_back({*allocation, is_written ? Kind::write : Kind::read,
                         streams::ByteSet(region), extent == Extent::some});
  }
  work.host_waits |= host_waits;
  streams::submit({kernel_, name_, site_}, stream_, std::move(work));
}

}  // namespace emulator
