"""Runs AMD machine code on the CPU, behind stand-ins for the HIP runtime and torch's GPU device.

Start with `prepare`, which ties these steps together:

1. Build. `runtime`, `stand_ins` and `torch_setup` describe the libraries whose C++ is in native/,
   and `build` compiles them on first use. `torch_lists` asks torch what its GPU kernels take.
2. Run. `run_folder` makes a program load those libraries, and child/ adds the device to its torch.
   The engine starts `decode` to disassemble GPU code, and hiprtc/ to compile it.
3. Report. `records` reads what the engine wrote, `source_lines` finds the user's lines, and
   `findings` adds the causes and fixes. hunt/ explains a test that failed with no fault.
"""
