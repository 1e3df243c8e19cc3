// A product as the checks see it: its bounds, its place on a stream, and its unwritten operands.
#include <algorithm>

#include "blas/products/product.h"
#include "hip/bounds.h"
#include "streams/streams.h"

namespace emulator::blas {
namespace {

bool is_in_bounds(const Call& call, const std::string& access, const void* start, uint64_t bytes,
                  hip::HostMemory host_memory = hip::HostMemory::refused) {
  const auto problem = hip::bounds_problem(start, bytes, host_memory);
  if (problem) record_at_caller(kOutOfBounds, call.name + " " + access + ": " + *problem);
  return !problem;
}

// Sizes that overflow are only too large.
uint64_t saturated(unsigned __int128 count, uint64_t bytes) {
  return std::min<unsigned __int128>(count, UINT64_MAX / 32) * bytes;
}

// Checks each batch of a matrix by itself, since they may lie in several allocations. Then states
// them, and the array of pointers if there is one.
bool use(Work& work, const Call& call, const Operand& matrix, bool is_written) {
  const Layout& layout = matrix.layout;
  const std::string name = matrix.name;
  if (matrix.is_list) {
    const uint64_t bytes = saturated(layout.batches, sizeof(void*));
    if (!is_in_bounds(call, "reads the pointers to " + name, matrix.data, bytes)) return false;
    work.reads({matrix.data, bytes});
  }
  const uint64_t element = element_bytes(layout.type), step = std::abs(layout.column_step);
  const unsigned __int128 to_last_column =
      static_cast<unsigned __int128>(layout.columns - 1) * step;
  const uint64_t span = saturated(to_last_column + layout.rows, element);
  const uint64_t before_start = layout.column_step < 0 ? saturated(to_last_column, element) : 0;
  for (int64_t batch = 0; batch < layout.batches; ++batch) {
    const char* lowest = matrix.start_of(batch) - before_start;
    const std::string which = layout.batches > 1 ? " of batch " + std::to_string(batch) : "";
    if (!is_in_bounds(call, (is_written ? "writes " : "reads ") + name + which, lowest, span)) {
      return false;
    }
    const Region region(lowest, layout.rows * element, {{layout.columns, step * element}});
    is_written ? work.writes(region) : work.reads(region);
  }
  return true;
}

// Whether two matrices that start this many elements apart share one. Their columns may take turns.
bool do_overlap(const Layout& layout, uint64_t distance) {
  // hipBLASLt takes any step for a single column.
  const uint64_t step = std::max<uint64_t>(std::abs(layout.column_step), layout.rows);
  const uint64_t column = distance / step, row = distance % step;
  return (column < layout.columns && row < layout.rows) ||
         (column + 1 < layout.columns && step - row < layout.rows);
}

void warn_of_shared_result(const Call& call, const Operand& result) {
  std::vector<std::pair<uint64_t, int64_t>> starts;
  for (int64_t batch = 0; batch < result.layout.batches; ++batch) {
    starts.emplace_back(reinterpret_cast<uint64_t>(result.start_of(batch)), batch);
  }
  std::ranges::sort(starts);
  for (size_t at = 1; at < starts.size(); ++at) {
    const uint64_t bytes = starts[at].first - starts[at - 1].first;
    if (!do_overlap(result.layout, bytes / element_bytes(result.layout.type))) continue;
    const auto [first, second] = std::minmax(starts[at - 1].second, starts[at].second);
    const std::string both = std::to_string(first) + " and " + std::to_string(second);
    return record_at_caller(kRefusedCall,
                            call.name + " was given the same elements of " + result.name +
                                " for batches " + both + ", which a GPU computes at the same time",
                            true);
  }
}

Region::Repeat rows_of(const Operand& matrix) {
  return {matrix.rows(), uint64_t(matrix.row_stride())};
}

Region::Repeat columns_of(const Operand& matrix) {
  return {matrix.columns(), uint64_t(matrix.column_stride())};
}

// An element of the result depends on a row of `a`, a column of `b` and an element of `c`.
taint::WorkFlow flow_of(const Product& product, int64_t batch, const CallSite& site) {
  const auto array = [&](const Operand& matrix, std::vector<Region::Repeat> axes) {
    return taint::Array{matrix.start_of(batch), element_bytes(matrix.layout.type), std::move(axes)};
  };
  const auto& [a, b, c, d, alpha, beta] = product;
  constexpr Region::Repeat kOne{1, 0};
  taint::WorkFlow flow;
  // Integers have no NaN, so padding with zeros in one factor hides whatever the other holds.
  if (product.reads_factors() && a.layout.type != Type::i8) {
    flow.sums(array(a, {columns_of(a), kOne, rows_of(a)}), site);
    flow.sums(array(b, {rows_of(b), columns_of(b), kOne}), site);
  }
  if (product.reads_c()) flow.sums(array(c, {kOne, columns_of(c), rows_of(c)}), site);
  flow.gives(array(d, {columns_of(d), rows_of(d)}));
  return flow;
}

}  // namespace

bool submit(const Product& product, const Call& call) {
  if (product.d.rows() == 0 || product.d.columns() == 0) return true;
  if (!streams::exists(call.stream)) {
    record_at_caller(kRefusedCall, call.name + " is to run on a stream that was destroyed");
    return false;
  }
  Work work(call.name, call.stream, call.site);
  const auto reads = [&](const Operand& matrix) { return use(work, call, matrix, false); };
  const auto* workspace = reinterpret_cast<const void*>(call.workspace.start());
  if ((product.reads_factors() && !(reads(product.a) && reads(product.b))) ||
      (product.reads_c() && !reads(product.c)) || !use(work, call, product.d, true) ||
      !is_in_bounds(call, "may write its workspace", workspace, call.workspace.run_bytes())) {
    return false;
  }
  work.writes(call.workspace, call.workspace_use);
  warn_of_shared_result(call, product.d);
  std::vector<taint::WorkFlow> flows;
  for (int64_t batch = 0; batch < product.d.layout.batches; ++batch) {
    flows.push_back(flow_of(product, batch, call.site));
    compute(product, batch);
  }
  work.finish();
  for (const taint::WorkFlow& flow : flows) flow.finish(call.site);
  return true;
}

std::optional<Scalar> read_on_stream(const char* name, Type type, const void* address,
                                     const Call& call, bool is_copied_to_host) {
  const auto host_memory = is_copied_to_host ? hip::HostMemory::allowed : hip::HostMemory::refused;
  if (!is_in_bounds(call, std::string("reads ") + name, address, element_bytes(type),
                    host_memory)) {
    return std::nullopt;
  }
  Work work(call.name, call.stream, call.site);
  work.reads({address, element_bytes(type)});
  const Scalar value = read_element(type, address);
  work.finish(is_copied_to_host);
  return value;
}

void record_at_caller(const char* code, const std::string& message, bool is_warning) {
  record_fault({.code = code,
                .message = message,
                .places = {CallSite::of_caller().place("the call")},
                .is_warning = is_warning});
}

}  // namespace emulator::blas
