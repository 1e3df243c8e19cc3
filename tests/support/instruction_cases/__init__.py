"""Single GPU instructions, each with its effect as AMD's CDNA manuals define it.

Nothing here is taken from the emulator: results are computed with Python's integers and fractions.
"""

from support.instruction_cases import (
    buffers,
    floats,
    integers,
    lanes,
    memory,
    scalars,
    scaled,
    staged,
)

CASES = [
    case
    for module in (scalars, integers, floats, lanes, memory, buffers, staged, scaled)
    for case in module.cases()
]
