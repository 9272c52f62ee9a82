"""Plugins, and the modules, suites, image sets and networks that they offer."""

from nesybench.registry.choice import ModuleChoice, create_module, module_class, split_modules
from nesybench.registry.hooks import hookimpl
from nesybench.registry.plugins import (
    SUPERVISED,
    image_sets,
    load_plugin,
    modules,
    perceptions,
    plugin_files,
    register,
    suites,
)
from nesybench.registry.source import source_hash

__all__ = [
    "SUPERVISED",
    "ModuleChoice",
    "create_module",
    "hookimpl",
    "image_sets",
    "load_plugin",
    "module_class",
    "modules",
    "perceptions",
    "plugin_files",
    "register",
    "source_hash",
    "split_modules",
    "suites",
]
