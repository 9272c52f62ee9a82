"""The fused convolution block against torch's own layers in float64."""

import math
import os
import subprocess
import sys

import pytest
import torch
from torch import nn

from nesybench.training import convolution
from nesybench.training.convolution import ConvBlock


def gradients(pooled, inputs):
    weights = torch.linspace(-1, 2, pooled.numel()).view(pooled.shape).to(pooled)
    return [t.double().cpu() for t in (pooled, *torch.autograd.grad(pooled, inputs, weights))]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("inputs", "outputs", "shape"),
    [(1, 32, (5, 32, 32)), (3, 32, (3, 17, 22)), (32, 64, (5, 14, 14)), (32, 64, (1, 7, 9))],
)
def test_values_and_gradients(inputs, outputs, shape, threads, device, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.manual_seed(inputs)
    block = ConvBlock(inputs, outputs)
    images = torch.randn(shape[0], inputs, *shape[1:])
    images[0, :, :8, :8] = 0  # ties, as on a digit's background

    wide = [t.detach().double().requires_grad_() for t in (block.weight, block.bias, images)]
    maps = nn.functional.conv2d(wide[2], wide[0], wide[1])
    wanted = 3 if inputs == 32 else 2
    expected = gradients(nn.functional.max_pool2d(maps.relu(), 2), wide[:wanted])

    images = images.to(device).requires_grad_(inputs == 32)
    found = gradients(block.to(device)(images), [block.weight, block.bias, images][:wanted])
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=2e-4)


def test_a_nan_weight_is_not_hidden(device):
    block = ConvBlock(1, 32).to(device)
    block.weight.data[3] = math.nan
    pooled = block(torch.ones(2, 1, 8, 8, device=device))
    assert pooled.isnan().any(dim=(0, 2, 3)).tolist() == [c == 3 for c in range(32)]


def test_the_gpu_kernels_in_the_interpreter():
    pytest.importorskip("triton")
    script = """
from nesybench.training import convolution, convolution_cuda
for shape in (1, 32, 32), (3, 17, 22):
    convolution.try_out(convolution_cuda, "cpu", shape)
"""
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 0


@pytest.mark.parametrize("architecture", [80, 90])
def test_the_gpu_kernels_compile(architecture):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from nesybench.training import convolution_cuda

    sizes = {"C": 1, "H": 32, "W": 32, "BLOCK": 64}
    types = {"winners": "*u8", "windows": "i32"} | dict.fromkeys(sizes, "constexpr")
    for kernel in (convolution_cuda._forward, convolution_cuda._backward):
        source = ASTSource(kernel, {p: types.get(p, "*fp32") for p in kernel.arg_names}, sizes)
        compiled = triton.compile(
            source, GPUTarget("cuda", architecture, 32), {"enable_fp_fusion": False}
        )
        assert compiled.asm["cubin"].startswith(b"\x7fELF")


def test_kernels_that_give_wrong_numbers_are_not_used(monkeypatch):
    kernels = pytest.importorskip("nesybench.training.convolution_cuda")
    monkeypatch.setattr(kernels, "forward", lambda *tensors: tensors[3].zero_())
    monkeypatch.setattr(kernels, "backward", lambda _, weight, *__: (None, weight, torch.ones(32)))
    with pytest.warns(UserWarning, match="using PyTorch's convolution.*not close"):
        assert convolution._cuda_kernels.__wrapped__(torch.device("cpu"), (1, 8, 8)) is None
