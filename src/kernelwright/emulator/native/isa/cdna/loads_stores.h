// Plain loads and stores, for the instructions that are made of them.
#pragma once

#include "isa/cdna/address.h"
#include "isa/cdna/decode.h"

namespace emulator {

// `width` is spelt as in a mnemonic, such as dwordx2 or b64.
Owned load_into(int first_register, Text width, const Address& address);
Owned store_from(int first_register, Text width, const Address& address);

}  // namespace emulator
