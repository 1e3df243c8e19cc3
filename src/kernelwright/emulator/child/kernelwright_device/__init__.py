"""The Python side of the emulated `cuda` device. Its C++ side is in emulator/native/torch/."""
