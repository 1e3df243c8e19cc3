#include "kernels/lanes.h"
#include "kernels/memory.h"
#include "kernels/shared_use.h"
#include "kernels/waiting.h"

int main(int, char** words) { scenarios.at(words[1])(); }
