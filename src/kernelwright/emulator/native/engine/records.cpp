#include "engine/records.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>

#include "engine/json.h"
#include "engine/settings.h"

namespace emulator {
namespace {

thread_local uint64_t own_faults = 0;

std::string json_of_place(const Place& place) {
  return "{\"role\": " + json(place.role) + ", \"stack\": " + json_list(place.stack) +
         ", \"object\": " + json(place.object) + ", \"script\": " + json(place.script) +
         ", \"line\": " + json(place.line) + "}";
}

std::string json_of_index(const std::optional<Dim3>& index) {
  return index ? json_list(*index) : "null";
}

std::string json_line(const std::string& kind, const std::string& fields) {
  return "{\"kind\": " + json(kind) + ", " + fields + "}\n";
}

// One write to a file opened for appending, so that lines from several processes stay whole.
void append_once(const std::string& line) {
  static std::mutex mutex;
  static auto& written = *new std::set<std::string>;
  const char* path = settings().records.c_str();
  std::lock_guard lock(mutex);
  if (!written.insert(line).second) return;
  const int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file < 0 || write(file, line.data(), line.size()) != static_cast<ssize_t>(line.size())) {
    std::perror(path);
    // This process's exit status may be ignored. Removing a file takes no descriptor and no space.
    unlink(settings().none_lost.c_str());
    std::_Exit(EXIT_FAILURE);
  }
  close(file);
}

}  // namespace

std::string Fault::key() const {
  std::string key = code + (is_warning ? "?" : "!");
  for (const Place& place : places) {
    key += json_list(place.stack) + place.object + place.script + json(place.line);
  }
  return key;
}

std::string to_json(const Fault& fault) {
  return json_line("fault", "\"code\": " + json(fault.code) + ", \"message\": " +
                                json(fault.message) + ", \"kernel\": " + json(fault.kernel) +
                                ", \"block\": " + json_of_index(fault.block) +
                                ", \"thread\": " + json_of_index(fault.thread) +
                                ", \"places\": " + json_list(fault.places, json_of_place) +
                                ", \"is_warning\": " + (fault.is_warning ? "true" : "false"));
}

void record_fault(const Fault& fault) {
  const std::string where = fault.kernel.empty() ? "" : " in " + fault.kernel;
  if (!fault.is_warning) {
    ++own_faults;
    std::fprintf(stderr, "emulator: %s%s: %s\n", fault.code.c_str(), where.c_str(),
                 fault.message.c_str());
  }
  append_once(to_json(fault));
}

uint64_t faults_of_thread() { return own_faults; }

void record_ran(const std::string& kernel, const std::string& library, bool is_module) {
  append_once(json_line("ran", "\"kernel\": " + json(kernel) + ", \"library\": " + json(library) +
                                   ", \"is_module\": " + (is_module ? "true" : "false")));
}

void record_note(const std::string& message) {
  append_once(json_line("note", "\"message\": " + json(message)));
}

}  // namespace emulator
