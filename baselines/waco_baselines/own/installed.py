"""Methods that installed packages declare as entry points."""

import sys
from importlib import metadata
from pathlib import Path

from waco_baselines.method import Method
from waco_baselines.own.python_method import adapt, running_users_code

GROUP = "waco.methods"


def installed_names() -> list[str]:
    """Imports none of them."""
    return sorted(metadata.entry_points(group=GROUP).names)


def installed_origin(name: str) -> str:
    """The package that declares the method, with its version."""
    entry = metadata.entry_points(group=GROUP)[name]
    return f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.value


def installed_folder(name: str) -> Path | None:
    """Where a method that is loaded lies, if that is a checkout and not an environment."""
    module = sys.modules.get(metadata.entry_points(group=GROUP)[name].module)
    file = Path(getattr(module, "__file__", None) or sys.prefix)
    return None if file.is_relative_to(sys.prefix) or "site-packages" in file.parts else file.parent


def load_installed(name: str) -> Method:
    entry, origin = metadata.entry_points(group=GROUP)[name], installed_origin(name)
    with running_users_code(f"the method {name} of {origin}"):
        return adapt(entry.load(), name, origin, notes={"version": origin})
