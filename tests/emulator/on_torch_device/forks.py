"""A forked child cannot use the GPU once its parent has. It passes on an NVIDIA GPU too."""

import os

import torch

torch.set_num_threads(1)


def error_in_child(work):
    """The message of what the function raises in a forked child, or an empty one."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            work()
        except Exception as error:
            os.write(writer, repr(error).encode())
        finally:
            os._exit(0)
    os.close(writer)
    assert os.waitpid(child, 0)[1] == 0
    return os.read(reader, 4096).decode()


def add_on_gpu():
    return torch.ones(1, device="cuda") + 1


torch.manual_seed(0)
assert error_in_child(add_on_gpu) == ""
# Even this starts the GPU's runtime.
assert torch.cuda.is_available()
assert "Cannot re-initialize CUDA in forked subprocess" in error_in_child(add_on_gpu)

x = add_on_gpu()
assert "Cannot re-initialize CUDA in forked subprocess" in error_in_child(add_on_gpu)
assert "CUDA" in error_in_child(lambda: x + 1)
assert error_in_child(lambda: (torch.manual_seed(1), torch.rand(1), x.view(1, 1))) == ""
assert list(torch.utils.data.DataLoader([1, 2], num_workers=1)) == [1, 2]
assert x.item() == 2
