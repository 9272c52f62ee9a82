import torch

from nesybench.adam import Adam


def test_it_gives_the_bits_of_torchs_optimizer_when_some_steps_lack_a_gradient():
    generator = torch.Generator().manual_seed(0)
    ours = [torch.randn(shape, generator=generator) for shape in ((3, 4), (5,), ())]
    theirs = [each.clone().requires_grad_() for each in ours]
    adam, reference = Adam(ours, 0.1), torch.optim.Adam(theirs, 0.1, fused=True)
    for step in range(12):
        for index, each in enumerate(theirs):
            each.grad = torch.randn(each.shape, generator=generator) if step >> index & 1 else None
        adam.step(each.grad for each in theirs)
        reference.step()
    assert all(map(torch.equal, ours, theirs, strict=True))
