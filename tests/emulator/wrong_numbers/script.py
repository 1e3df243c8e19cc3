"""Fails in the way that $CASE names, and notes each of its runs in the file `runs`."""

import os
import sys
import unittest

import torch
from kernels import doubled, launch

with open("runs", "a") as runs:  # noqa: PTH123
    runs.write("ran\n")


class Cases(unittest.TestCase):
    def test_one(self):
        y, expected = doubled()
        self.assertTrue(torch.equal(y.cpu(), expected))

    def test_two(self):
        with self.subTest(size=64):
            torch.testing.assert_close(launch("reverse", torch.ones(64)).cpu(), torch.zeros(64))


case = os.environ["CASE"]
if case == "unittest":
    unittest.main()
elif case == "overflow":
    x = torch.full((64,), 100.0)
    assert torch.allclose(launch("exponential", x).cpu(), x.sigmoid())
else:
    y, expected = doubled()
    if not torch.equal(y.cpu(), expected):
        sys.exit("the results differ")
