// Where the program's host code is, for a finding to name later. Noting it takes microseconds.
#pragma once

#include <compare>
#include <string_view>

#include "engine/records.h"

namespace emulator {

class CallSite {
 public:
  // The C++ that called the emulator.
  static CallSite in_cpp();
  // That, and for C++ with no line tables the line of Python, if it is safe to take the GIL.
  static CallSite of_caller();
  // The line of Python that this thread runs, outside installed packages. It takes the GIL.
  static CallSite in_python();
  // Both. It takes the GIL.
  static CallSite of_caller_and_python();

  // `role` is such as "the launch".
  Place place(std::string role) const;
  // The file name, with no folder, of the library or program that holds the C++.
  std::string_view library() const;
  bool has_python_line() const { return script_; }

  auto operator<=>(const CallSite&) const = default;

 private:
  void add_stack();
  void add_python_line();

  // Each path is kept once, and for ever.
  const std::string* object_ = nullptr;
  std::vector<uint64_t> stack_;
  const std::string* script_ = nullptr;
  int line_ = 0;
};

}  // namespace emulator
