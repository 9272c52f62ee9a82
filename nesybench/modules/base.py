"""The contract that every logic module keeps."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar

from torch import Tensor, nn

from nesybench.engine import Scan
from nesybench.engine.checks import Lengths, check_shape, clean
from nesybench.engine.loss import cross_entropy
from nesybench.errors import InputError
from nesybench.logic import Spec


def checks_itself[F: Callable[..., Any]](method: F) -> F:
    """Skip the base class's input checks, for a method that only hands its input to a `Scan`."""
    vars(method)["checks_itself"] = True
    return method


def _checked(method: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @checks_itself
    @wraps(method)
    def checked(
        self: LogicModule, traces: Tensor, lengths: Lengths = None, *rest: Any, **named: Any
    ) -> Tensor:
        lengths = check_shape(traces, lengths, len(self.atoms))
        return method(self, clean(traces, lengths), lengths, *rest, **named)

    return checked


class LogicModule(nn.Module):
    """Turns traces of atom probabilities into the degree to which they satisfy a spec.

    Subclasses define `forward(traces, lengths)`: (B, T, atoms), (B,) -> (B,) in [0, 1]. It is
    called with checked input, with int64 lengths, and with zeros past each trace's length; so are
    overrides of `loss` and `log_value`.
    """

    name: ClassVar[str]
    version: ClassVar[str] = "1"
    crisp: ClassVar[bool] = False
    """Whether the value on a trace of zeros and ones is its Boolean truth."""
    reads_classes: ClassVar[bool] = False
    """Whether to read the class probabilities alone, without the spec's predicates."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in ("forward", "loss", "log_value"):
            method = getattr(cls, name)
            if not getattr(method, "checks_itself", False):
                setattr(cls, name, _checked(method))

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        if not isinstance(spec, Spec):
            raise InputError(f"a module needs a Spec, not {type(spec).__name__}: Spec('F a')")
        self.spec = spec
        self.atoms = spec.class_atoms if self.reads_classes else spec.atoms

    @classmethod
    def applies_to(cls, spec: Spec) -> bool:
        """Whether a suite runs this module on `spec` without being asked to."""
        return True

    @checks_itself
    def forward(self, traces: Tensor, lengths: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define forward(traces, lengths)")

    @checks_itself
    def loss(self, traces: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        """The scalar to minimise, given (B,) labels of 0 or 1."""
        return cross_entropy(self(traces, lengths), labels)

    @checks_itself
    def log_value(self, traces: Tensor, lengths: Lengths = None) -> Tensor:
        """(B,): the logarithm of the value."""
        value: Tensor = self(traces, lengths)
        return value.masked_fill(value < 0, 0).log()  # rounding can take a value of 0 below it

    @property
    def scans(self) -> list[Scan]:
        return [module for module in self.modules() if isinstance(module, Scan)]

    @property
    def backend(self) -> str:
        """The engine back end of the latest call; `torch` for a plain PyTorch module."""
        return (
            "+".join(sorted({scan.last_backend for scan in self.scans if scan.last_backend}))
            or "torch"
        )

    @property
    def gates_per_instant(self) -> int | None:
        """The size of the method's step, or None for a plain PyTorch module."""
        return sum(scan.circuit.gate_count for scan in self.scans) if self.scans else None
