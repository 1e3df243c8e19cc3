// rocPRIM sums an array of which only a part is written.
#include <rocprim/device/device_reduce.hpp>

#include "scenarios.h"

constexpr int kWritten = 9001;

int sum_of_first(int count) {
  int *in = on_device(2 * kWritten), *sum = on_device(1);
  OK(hipMemsetD32(in, 2, kWritten));
  size_t bytes;
  OK(rocprim::reduce(nullptr, bytes, in, sum, count));
  OK(rocprim::reduce(on_device<char>(bytes), bytes, in, sum, count));
  return on_host(sum, 1)[0];
}

SCENARIO(written_part) { EXPECT(sum_of_first(kWritten) == 2 * kWritten); }
SCENARIO(one_more) { sum_of_first(kWritten + 1); }

int main(int, char** words) { scenarios.at(words[1])(); }
