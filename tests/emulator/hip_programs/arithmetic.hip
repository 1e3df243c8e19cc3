// Compares one family of instructions with the host, and prints each expression that differs.
#include "arithmetic/floats.h"
#include "arithmetic/integers.h"
#include "arithmetic/modes.h"

#define FAMILY(name) \
  if (!std::strcmp(words[1], #name)) name()

int main(int, char** words) {
  FAMILY(integers);
  FAMILY(rare_integers);
  FAMILY(bit_fields);
  FAMILY(parts);
  FAMILY(floats);
  FAMILY(doubles);
  FAMILY(halves);
  FAMILY(packed);
  FAMILY(conversions);
  FAMILY(transcendentals);
  FAMILY(modes);
  FAMILY(fp8);
  return failures || !compared;
}
