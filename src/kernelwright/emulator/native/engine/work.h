// One piece of work on a stream: a launch, a copy, a fill, a matrix product or one of torch's ops.
// Each states here what memory it uses, so this is where checks learn of all that is not a kernel.
#pragma once

#include "checks/taint/work_flow.h"
#include "engine/call_site.h"
#include "engine/region.h"

namespace emulator {

struct Kernel;

// A hipStream_t.
using StreamHandle = const void*;

// Whether work uses all of a region, or only bytes that it does not name, as `index_put_` does.
enum class Extent { all, some };

class Work {
 public:
  // `name` is such as "hipMemcpy" or "torch's add".
  Work(std::string name, StreamHandle stream, CallSite site);
  // A kernel states nothing, since its accesses are observed. One such Work may live at a time.
  Work(const Kernel& kernel, StreamHandle stream, CallSite site);
  Work(const Work&) = delete;
  ~Work();

  // One of these must come before an allocation is touched. Memory that the GPU does not know of is
  // ignored.
  void will_use(const void* pointer);
  void reads(Region region, Extent extent = Extent::all);
  void writes(Region region, Extent extent = Extent::all);

  // For work that has succeeded. `host_waits` says that on a GPU too it would have ended by now.
  void finish(bool host_waits = false);

  // How what it writes depends on what it reads.
  taint::WorkFlow flow;

 private:
  struct Stated {
    Region region;
    Extent extent;
    bool is_written;
  };

  const Kernel* kernel_ = nullptr;
  std::string name_;
  StreamHandle stream_;
  CallSite site_;
  std::vector<Stated> stated_;
};

}  // namespace emulator
