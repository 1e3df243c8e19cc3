import importlib

import pytest


@pytest.fixture
def verify(ops, device, monkeypatch):
    monkeypatch.setenv("KERNELWRIGHT_DEVICE", device)
    return importlib.import_module("verify")


def test_passes_on_the_built_library(verify, device, capsys):
    assert verify.main() == 0
    assert capsys.readouterr().out == f"9 ops matched their references on {device}\n"


def test_names_each_op_that_writes_nothing(verify, ops, device, monkeypatch, capsys):
    for name in verify.CHECKS:
        with monkeypatch.context() as patch:
            patch.setattr(ops, name, lambda x, *rest: x)
            assert verify.main() == 1
        last_line = capsys.readouterr().out.splitlines()[-1]
        assert last_line == f"{name} did not match the reference on {device}"
