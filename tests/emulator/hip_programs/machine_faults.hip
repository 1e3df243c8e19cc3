// Faults that only the machine code shows. A comment `// NAME` marks the line of NAME's finding.

#include "machine_faults/arrays.h"
#include "machine_faults/atomics.h"
#include "machine_faults/buffers.h"
#include "machine_faults/masks.h"
#include "machine_faults/offsets.h"
#include "machine_faults/waits.h"

// One process runs all that are named, since each decodes the code afresh.
int main(int count, char** words) {
  for (int word = 1; word < count; ++word) {
    scenarios.at(words[word])();
    (void)hipGetLastError();
  }
}
