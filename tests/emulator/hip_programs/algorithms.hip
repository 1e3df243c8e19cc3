// rocThrust's algorithms beside the standard library's, on more values than one block takes.
#include <thrust/device_vector.h>
#include <thrust/set_operations.h>
#include <thrust/sort.h>

#include <algorithm>

#include "scenarios.h"

int main() {
  Ints values(9001), both;
  for (size_t i = 0; i < values.size(); ++i) values[i] = i * 7919 % 5003;
  thrust::device_vector<int> keys(values), out(values.size());
  thrust::sort(keys.begin(), keys.begin() + 5000);
  thrust::sort(keys.begin() + 5000, keys.end());
  const auto middle = values.begin() + 5000;
  std::sort(values.begin(), middle);
  std::sort(middle, values.end());
  EXPECT(on_host(keys.data().get(), keys.size()) == values);

  // This one compares keys past the end of those in shared memory, and drops the outcome.
  const auto end = thrust::set_intersection(keys.begin(), keys.begin() + 5000, keys.begin() + 5000,
                                            keys.end(), out.begin());
  std::set_intersection(values.begin(), middle, middle, values.end(), std::back_inserter(both));
  EXPECT(!both.empty() && on_host(out.data().get(), end - out.begin()) == both);
}
