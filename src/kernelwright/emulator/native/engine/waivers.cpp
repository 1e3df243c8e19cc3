#include "engine/waivers.h"

#include <mutex>
#include <unordered_map>

#include "engine/child_program.h"
#include "engine/settings.h"

namespace emulator {

bool is_waived(const Fault& fault) {
  if (settings().waiver_reader.empty() || fault.places.empty()) return false;
  static std::mutex mutex;
  static auto& answers = *new std::unordered_map<std::string, bool>;
  std::string key = fault.key();
  std::lock_guard lock(mutex);
  const auto [answer, is_new] = answers.try_emplace(std::move(key));
  if (is_new) {
    const std::string note = run_child(settings().waiver_reader, to_json(fault));
    answer->second = !note.empty();
    if (answer->second) record_note(note);
  }
  return answer->second;
}

}  // namespace emulator
