#include "streams/reports.h"

#include <set>

#include "engine/code_object.h"
#include "engine/waivers.h"
#include "streams/state.h"

namespace emulator::streams {
namespace {

// The kinds of stream-race that have a fix of their own in findings.py.
constexpr char kDefaultStreamRace[] = "default-stream-race";
constexpr char kHostRace[] = "host-race";
constexpr char kFreedTensorRace[] = "freed-tensor-race";
// A report starts a program to look for a waiver, and a result shows far fewer findings than this.
constexpr size_t kMaxReports = 64;

std::string name_of(const Origin& origin) {
  if (!origin.kernel) return origin.name;
  constexpr std::string_view kUnnamed = "(anonymous namespace)::";
  std::string name = origin.kernel->name();
  if (name.starts_with(kUnnamed)) name.erase(0, kUnnamed.size());
  return "kernel " + name.substr(0, name.find('<'));
}

std::string noun(bool is_write) { return is_write ? "write" : "read"; }

// Such as "kernel scale writes on stream 1".
std::string clause(const Use& use) {
  return name_of(*use.origin) + " " + noun(use.is_write()) + "s on " +
         state().order.name(use.moment.stream);
}

void report_once(const Fault& fault) {
  static auto& reported = *new std::set<std::string>;
  Fault at_first_place = fault;
  at_first_place.places.resize(1);
  const std::string key = at_first_place.key();
  if (reported.size() == kMaxReports || reported.contains(key) || is_waived(fault)) return;
  reported.insert(key);
  record_fault(fault);
}

}  // namespace

void report_race(const Use& earlier, const Use& later) {
  Fault fault{kStreamRace, name_of(*later.origin) + " on " +
                               state().order.name(later.moment.stream) + " " +
                               noun(later.is_write()) + "s "};
  fault.places = {later.origin->site.place("the later " + noun(later.is_write())),
                  earlier.origin->site.place("the earlier " + noun(earlier.is_write()))};
  if (earlier.is_inherited) {
    fault.code = kFreedTensorRace;
    fault.message += "a new tensor, to which torch may give the memory of a freed one that " +
                     clause(earlier) + ", and nothing orders the two";
    fault.is_warning = true;
    std::swap(fault.places[0], fault.places[1]);
    return report_once(fault);
  }
  fault.message += "memory that " + clause(earlier) + ", and nothing orders the two";
  // gfx90a's code for an atomic store is that of a plain one.
  const auto may_be_flag = [](const Use& load, const Use& store) {
    return load.kind == Kind::poll && store.origin->kernel;
  };
  fault.is_warning = may_be_flag(earlier, later) || may_be_flag(later, earlier);
  if (earlier.origin->ignores_torch_stream || later.origin->ignores_torch_stream) {
    fault.code = kDefaultStreamRace;
    fault.message += "; torch's current stream was not the default one";
  }
  // The finding belongs where the stream was left out, or else at a line that is known.
  if (earlier.origin->ignores_torch_stream || later.origin->site == CallSite()) {
    std::swap(fault.places[0], fault.places[1]);
  }
  report_once(fault);
}

void report_host_race(const Use& pending, const CallSite& host, bool host_writes) {
  const Space space = pending.allocation.space;
  const std::string memory = space == Space::pinned    ? "pinned"
                             : space == Space::managed ? "managed"
                                                       : "device";
  Fault fault{kHostRace, "the host " + noun(host_writes) + "s " + memory + " memory that " +
                             clause(pending) + ", and has not waited for that"};
  fault.places = {host.place("the host's " + noun(host_writes)),
                  pending.origin->site.place("the GPU's " + noun(pending.is_write()))};
  // The host may be watching a counter, or raising a flag that the kernel looks for.
  fault.is_warning = pending.kind == (host_writes ? Kind::poll : Kind::atomic);
  report_once(fault);
}

}  // namespace emulator::streams
