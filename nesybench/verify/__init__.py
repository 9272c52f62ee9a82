"""Whether results are what they claim to be. See docs/verify.md."""

from nesybench.verify.replay import Replay
from nesybench.verify.runner import verify

__all__ = ["Replay", "verify"]
