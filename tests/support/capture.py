"""A guard against what a CUDA graph can't replay."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode


class NoHostData(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation is not torch.ops.aten.lift_fresh.default, "a tensor made from Python data"
        result = operation(*args, **(kwargs or {}))
        if operation in (torch.ops.aten._to_copy.default, torch.ops.aten.copy_.default):
            assert all(a.is_meta for a in args if torch.is_tensor(a)), "a copy from the host"
        return result
