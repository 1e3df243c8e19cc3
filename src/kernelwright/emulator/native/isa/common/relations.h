// The tests that a comparison's name can ask for, as the relations for which each holds.
#pragma once

#include "isa/common/line.h"

namespace emulator {

constexpr uint32_t kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8;

struct Test {
  Text name;
  uint32_t relations;
};

constexpr Test kTests[] = {
    {"f", 0},
    {"lt", kLess},
    {"eq", kEqual},
    {"le", kLess | kEqual},
    {"gt", kGreater},
    {"lg", kLess | kGreater},
    {"ne", kLess | kGreater},
    {"ge", kGreater | kEqual},
    {"o", ~kUnordered},
    {"u", kUnordered},
    {"nge", ~(kGreater | kEqual)},
    {"nlg", ~(kLess | kGreater)},
    {"ngt", ~kGreater},
    {"nle", ~(kLess | kEqual)},
    {"neq", ~kEqual},
    {"nlt", ~kLess},
    {"t", ~0u},
    {"tru", ~0u},
};

}  // namespace emulator
