from kernelwright.matrix import add_sessions

add_sessions(__file__)
