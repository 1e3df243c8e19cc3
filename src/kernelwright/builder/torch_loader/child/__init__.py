"""Programs for other processes. They import nothing from kernelwright."""
