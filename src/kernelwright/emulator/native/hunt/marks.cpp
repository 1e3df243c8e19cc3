#include "hunt/marks.h"

#include <algorithm>

#include "engine/block.h"
#include "hunt/journal.h"

namespace emulator::hunt {
namespace {

constexpr uint16_t kMaxClues = Marks::kMade - 1;

// Calls `visit` with the index of each element.
template <typename Visit>
void for_each_index(const View& view, Visit visit) {
  if (view.end() == view.address) return;
  for (std::vector<uint64_t> index(view.axes.size());;) {
    visit(index);
    size_t axis = index.size();
    while (axis && ++index[axis - 1] == view.axes[axis - 1].size) index[--axis] = 0;
    if (!axis) return;
  }
}

}  // namespace

uint16_t Clues::number_of(Clue clue) {
  if (all.size() == kMaxClues) throw TooLong{};
  const auto [found, is_new] =
      numbers_.try_emplace({clue.kind, clue.kernel, clue.stack}, all.size());
  if (is_new) all.push_back(std::move(clue));
  return found->second;
}

uint16_t Clues::number_of(const std::vector<uint16_t>& set) {
  if (sets_.size() > UINT16_MAX) throw TooLong{};
  const auto [found, is_new] = set_numbers_.try_emplace(set, sets_.size());
  if (is_new) sets_.push_back(set);
  return found->second;
}

Clue clue_at(const Wave& wave, std::string_view kind, std::string_view detail) {
  return {kind, &wave.block->dispatch().launch.kernel, wave.stack(), std::string(detail)};
}

Marks Clues::add(Clue clue) { return {number_of(std::vector{number_of(std::move(clue))})}; }

Marks Clues::nan(const Wave& wave, bool is_made, std::string_view instruction) {
  const uint16_t number =
      number_of(clue_at(wave, is_made ? "nan-made" : "nan-loaded", instruction));
  return {0, uint16_t((is_made ? Marks::kMade : 0) + kMaxClues - number)};
}

uint16_t Clues::join_sets(uint16_t a, uint16_t b) {
  uint16_t& joined = joined_[uint32_t{a} << 16 | b];
  if (joined) return joined;
  std::vector<uint16_t> both;
  std::ranges::set_union(sets_[a], sets_[b], std::back_inserter(both));
  return joined = number_of(both);
}

std::vector<uint16_t> Clues::numbers_in(Marks marks) const {
  std::vector<uint16_t> numbers = sets_[marks.set];
  if (marks.nan) numbers.push_back(kMaxClues - marks.nan % Marks::kMade);
  return numbers;
}

const Clue* Clues::find(Marks marks, std::string_view kind) const {
  for (const uint16_t number : sets_[marks.set]) {
    if (all[number].kind == kind) return &all[number];
  }
  return nullptr;
}

template <typename Visit>
void MemoryMarks::for_each_page(uint64_t address, uint64_t bytes, bool is_needed, Visit visit) {
  // Marks take four times the room of what they mark.
  constexpr size_t kMaxPages = 2 * kMaxSavedBytes / kBytes;
  for (const uint64_t end = address + bytes; address < end;) {
    const uint64_t page = address / kBytes, offset = address % kBytes;
    const uint64_t count = std::min(end - address, kBytes - offset);
    const auto found = is_needed ? pages_.try_emplace(page).first : pages_.find(page);
    if (pages_.size() > kMaxPages) throw TooLong{};
    if (found != pages_.end()) visit(&found->second[offset], count);
    address += count;
  }
}

Marks MemoryMarks::read(uint64_t address, uint64_t bytes) {
  Marks all;
  for_each_page(address, bytes, false, [&](const Marks* first, uint64_t count) {
    for (const Marks each : std::span(first, count)) all = clues_.join(all, each);
  });
  return all;
}

void MemoryMarks::write(uint64_t address, uint64_t bytes, Marks marks) {
  for_each_page(address, bytes, marks != Marks{},
                [&](Marks* first, uint64_t count) { std::fill_n(first, count, marks); });
}

void MemoryMarks::apply(const Operation& operation) {
  const auto marks_of = [&](const View& view) {
    return read(view.address, view.end() - view.address);
  };
  Marks all;
  if (operation.kind == Operation::random)
    all = clues_.add({"random", nullptr, {}, operation.name});
  for (const View& view : operation.reads) all = clues_.join(all, marks_of(view));
  // The operation may make a NaN itself, so it is not enough that its input was once loaded.
  if (operation.kind != Operation::copy && !all.has_made_nan()) all = all.without_nan();
  for (const View& to : operation.writes) {
    if (all == Marks{} && marks_of(to) == Marks{}) continue;
    const View* from = operation.kind == Operation::copy ? &operation.reads[0] : nullptr;
    for_each_index(to, [&](const std::vector<uint64_t>& index) {
      const Marks marks = from ? read(from->address_of(index), from->element_bytes) : all;
      write(to.address_of(index), to.element_bytes, marks);
    });
  }
}

}  // namespace emulator::hunt
