#include <roctracer/roctx.h>

#include "host_calls.h"
#include "launches.h"
#include "runtime_limits.h"
#include "surroundings.h"

SCENARIO(markers) {
  EXPECT(roctxRangePush("outer") == 0 && roctxRangePush("inner") == 1);
  EXPECT(roctxRangePop() == 1 && roctxRangePop() == 0 && roctxRangePop() < 0);
}

int main(int, char** words) { scenarios.at(words[1])(); }
