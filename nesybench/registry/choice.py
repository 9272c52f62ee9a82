"""A module's name with its options, as in `yager(p=2)`, and the module made from it."""

import ast
import inspect
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from nesybench.errors import InputError, unknown
from nesybench.registry.plugins import modules

if TYPE_CHECKING:
    from nesybench.logic import Spec
    from nesybench.modules import LogicModule

_MAX_CHARACTERS = 1_000
_WORDS = {"true": True, "false": False, "none": None, "inf": float("inf")}


@dataclass(frozen=True)
class ModuleChoice:
    """`str()` gives one spelling for each choice, which is the module's name in results."""

    name: str
    options: dict[str, Any]

    @classmethod
    def parse(cls, text: str) -> ModuleChoice:
        """Option values are Python literals or bare words. Nothing is evaluated."""
        if len(text) > _MAX_CHARACTERS:
            raise InputError(f"a module and its options may take {_MAX_CHARACTERS:,} characters")
        name, bracket, rest = text.strip().partition("(")
        if not bracket:
            return cls(name, {})
        try:
            match ast.parse(f"options({rest}", mode="eval").body:
                case ast.Call(func=ast.Name(), args=[], keywords=keywords):
                    options = {k.arg: _literal(k.value) for k in keywords if k.arg}
                    if len(options) == len(keywords):
                        return cls(name.strip(), dict(sorted(options.items())))
        except SyntaxError, ValueError, TypeError:
            pass
        raise InputError(
            f"can't read the options in {text!r}; write them like name(p=2, mode=fast)"
        )

    def __str__(self) -> str:
        options = ",".join(f"{key}={value!r}" for key, value in self.options.items())
        return f"{self.name}({options})" if options else self.name

    def __hash__(self) -> int:
        return hash(str(self))


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return _WORDS.get(node.id.lower(), node.id)
    return ast.literal_eval(node)


def split_modules(text: str) -> list[str]:
    """Split a list of modules at the commas that lie outside brackets and quotes."""
    parts, depth = [""], 0
    for token in re.findall(r"""'[^']*'|"[^"]*"|.""", text, flags=re.DOTALL):
        depth += (token == "(") - (token == ")")
        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]


OWN_MODULES = ". A module of your own needs --plugin FILE"


def module_class(name: str) -> type[LogicModule]:
    available = modules()
    if name not in available:
        raise unknown("module", name, available, OWN_MODULES)
    return available[name]


def create_module(name: str, spec: Spec, backend: str | None = None, **options: Any) -> LogicModule:
    """The registered module `name` for `spec`. `backend` applies to its engine scans."""
    from nesybench.engine import BACKENDS

    if backend is not None and backend not in BACKENDS:
        raise unknown("back end", backend, BACKENDS)
    choice = ModuleChoice.parse(name)
    kind, options = module_class(choice.name), choice.options | options
    try:
        inspect.signature(kind).bind(spec, **options)
    except TypeError as error:
        raise InputError(f"bad options for module {choice.name!r}: {error}") from None
    module = kind(spec, **options)
    if backend is not None:
        for scan in module.scans:
            scan.use(backend)
    return module
