"""Makes each call of $CALLS, and prints which of some ops of torch then raise."""

import ctypes
import os
import threading

import torch

library = ctypes.CDLL(os.environ["KERNELWRIGHT_LIBRARY"])
x = torch.ones(2, 2, device="cuda")
# On a GPU, torch launches a kernel of its own only for the last two.
OPS = {
    "view": lambda: x.t()[0],
    "copy": lambda: x.clone().cpu(),
    "item": lambda: x[0, 0].item(),
    "empty": lambda: x[:0] + 1,
    "product": lambda: x @ x,
    "cast": x.half,
    "add": lambda: x + 1,
}


def raises(op):
    try:
        op()
    except torch.AcceleratorError as error:
        print(error)
        return True
    return False


for name in os.environ["CALLS"].split():
    if name == "on_another_thread":
        (thread := threading.Thread(target=library[name])).start()
        thread.join()
    else:
        library[name]()
    print(name, "raises in", [name for name, op in OPS.items() if raises(op)])
