"""Each test passes, though the last one meets a limit of the emulator."""

import pytest
import torch
from functions import random
from torch._dynamo.utils import counters
from torch._inductor.utils import run_and_get_code


def test_the_earlier_functions_came_from_the_cache():
    assert counters["inductor"]["fxgraph_cache_hit"] >= 4
    assert not counters["inductor"]["fxgraph_cache_miss"]


def test_a_product_from_a_triton_template():
    options = {"max_autotune": True, "max_autotune_gemm_backends": "TRITON"}
    a, b = random(33, 47, dtype=torch.half), random(47, 65, dtype=torch.half)
    result, [code] = run_and_get_code(torch.compile(torch.mm, options=options), a, b)
    assert "tl.dot(" in code and "type='hip'" in code
    torch.testing.assert_close(result, a @ b, atol=0.02, rtol=0.01)


def test_the_cpp_wrapper_is_refused():
    with pytest.raises(RuntimeError, match="The emulator lacks"):
        torch.compile(lambda x: x.cos(), options={"cpp_wrapper": True})(random(4))
