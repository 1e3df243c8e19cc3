// What child/kernelwright_hunt calls. Each answer is lines of JSON, whose fields
// emulator/hunt/model.py describes.
#include <algorithm>
#include <chrono>
#include <set>

#include "engine/json.h"
#include "engine/settings.h"
#include "hunt/in_a_fork.h"
#include "hunt/trace.h"
#include "streams/host_races.h"

namespace emulator::hunt {
namespace {

// The searches of a process must leave its other tests their time.
constexpr double kShareOfTime = 0.2;
constexpr double kMaxSeconds = 60;

std::string flag(bool value) { return value ? "true" : "false"; }

std::string site(const Kernel* kernel, const std::vector<uint64_t>& stack) {
  if (!kernel) return "null";
  return json_object({{"symbol", json(kernel->symbol)},
                      {"library", json(kernel->object->library())},
                      {"object", json(kernel->object->file())},
                      {"stack", json_list(stack)}});
}

std::string launches() {
  const auto describe = [](const LaunchRun& run) {
    return json_object({{"symbol", json(run.symbol)},
                        {"library", json(run.library)},
                        {"grid", json_list(run.grid)},
                        {"block", json_list(run.block)},
                        {"count", std::to_string(run.count)}});
  };
  return json_object({{"launches", json_list(journal().runs, describe)},
                      {"launch_count", std::to_string(journal().launches)}});
}

std::string describe(const LastWriter& writer) {
  const auto types = [](const Operation* copy) {
    return "[" + json(copy->reads[0].type) + ", " + json(copy->writes[0].type) + "]";
  };
  JsonFields fields{{"copies", json_list(writer.copies, types)}};
  const auto add = [&](const char* kind, const JsonFields& more) {
    fields.emplace_back("kind", json(kind));
    fields.insert(fields.end(), more.begin(), more.end());
    return json_object(fields);
  };
  if (!writer.entry) return add(journal().dropped ? "forgotten" : "none", {});
  if (const auto* operation = std::get_if<Operation>(writer.entry)) {
    const char* kind = operation->writes_only_some ? "partial" : "operation";
    if (operation->kind == Operation::from_host) kind = "host";
    return add(kind, {{"name", json(operation->name)}});
  }
  const SavedLaunch& launch = std::get<SavedLaunch>(*writer.entry);
  if (!writer.write) return add(launch.obstacle, {{"site", site(launch.kernel, {})}});
  const auto& [stack, block, thread, is_atomic, value] = *writer.write;
  return add(is_atomic ? "atomic" : "store", {{"site", site(launch.kernel, stack)},
                                              {"block", json_list(block)},
                                              {"thread", json_list(thread)},
                                              {"value", json_list(value)}});
}

// The writers, and what else the journal says without any tracing.
std::string writers(const std::vector<Element>& elements, size_t count) {
  std::set<const Operation*> followed;
  const std::string found = json_list(elements, [&](Element element) {
    if (!element.address) return json_object({{"kind", json("unfollowed")}});
    const LastWriter writer = find_last_writer(element, count);
    followed.insert(writer.copies.begin(), writer.copies.end());
    return describe(writer);
  });
  std::set<std::string> types;
  bool has_drawn = false, may_know_draws = journal().dropped;
  for (size_t index = 0; index < count; ++index) {
    const auto* operation = std::get_if<Operation>(&journal().entries[index]);
    if (!operation) continue;
    for (const View& view : operation->writes) types.insert(view.type);
    for (const View& view : operation->reads) types.insert(view.type);
    has_drawn |= operation->kind == Operation::random;
    may_know_draws |= has_drawn && operation->reads_back && !followed.contains(operation);
  }
  return json_object({{"writers", found},
                      {"types", json_list(types)},
                      {"host_may_know_draws", flag(may_know_draws)}});
}

std::string clues(const std::vector<Element>& elements, size_t count) {
  Tracer tracer;
  trace(tracer, elements, count);
  const auto describe = [](const Clue& clue) {
    return json_object({{"kind", json(std::string(clue.kind))},
                        {"site", site(clue.kernel, clue.stack)},
                        {"detail", json(clue.detail)},
                        {"is_stored", flag(clue.is_stored)}});
  };
  const auto behind = [&](Element element) {
    return json_list(tracer.clues.numbers_in(tracer.memory.read(element.address, element.bytes)));
  };
  return json_object(
      {{"clues", json_list(tracer.clues.all, describe)}, {"behind", json_list(elements, behind)}});
}

const char* keep(std::string text) {
  static auto& kept = *new std::string;
  kept = std::move(text);
  return kept.c_str();
}

}  // namespace

extern "C" {

void emulator_begin_test() { begin_test(); }

// The host may then read the allocation at this address, though the test has not waited for it.
void emulator_stop_watching(uint64_t address) { streams::stop_watching(address); }

const char* emulator_list_launches() {
  std::lock_guard lock(journal().mutex);
  return keep(launches() + "\n");
}

// Investigates these elements as they were at a position of the journal. An address of zero stands
// for an element that does not come from the device.
const char* emulator_investigate(const Element* first, size_t element_count, uint64_t position) {
  const std::vector<Element> elements(first, first + element_count);
  static double seconds_spent = 0;
  const double allowed = (seconds_left() + seconds_spent) * kShareOfTime - seconds_spent;
  const unsigned seconds = std::clamp(allowed, 0.0, kMaxSeconds);
  if (!seconds) return "";
  const auto start = std::chrono::steady_clock::now();
  // Held across the fork, so that the copy is of a whole journal.
  std::lock_guard lock(journal().mutex);
  const uint64_t dropped = journal().dropped;
  const size_t count = std::min(std::max(position, dropped) - dropped, journal().entries.size());
  const std::string answer = in_a_fork(seconds, [&](const Send& send) {
    send(writers(elements, count) + "\n");
    send(clues(elements, count) + "\n");
  });
  seconds_spent += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return keep(answer);
}

}  // extern "C"

}  // namespace emulator::hunt
