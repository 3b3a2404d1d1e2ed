import os
import subprocess
import sys

import pytest
import torch

from fewpair.model.errors import InputError
from fewpair.training.runtime.device import choose_device, cuda_fault


def test_a_card_that_torch_lists_and_cannot_use_is_not_chosen(monkeypatch, request):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nadvice on debugging")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    cuda_fault.cache_clear()
    request.addfinalizer(cuda_fault.cache_clear)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(InputError, match=r"no kernel image is available\); use cpu"):
        choose_device("cuda")


def test_torch_is_told_to_compile_nothing_before_it_loads():
    code = "import os, sys, fewpair.training.fit"
    code += "; print(os.environ['TORCH_DISABLE_NATIVE_JIT'], 'torch' in sys.modules)"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TORCH_")}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"1 False\n"
