"""Who races: the built-in methods, installed ones and users' files, with a tuner once for each seed."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from waco_baselines import own, registry
from waco_baselines.common.layouts import relaid
from waco_baselines.method import Method, PluginProblem
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_suite.bench.origins import describe_own
from waco_suite.bench.settings import Settings
from waco_suite.store.paths import without_paths

ALL = "all"
_LONGEST_NAME = 100


def entrant(name: str, repeat: int) -> str:
    """What a race calls one of a method's repeats."""
    return f"{name}\t{repeat}" if repeat else name


def identify(entrant: str) -> tuple[str, int]:
    name, _, repeat = entrant.partition("\t")
    return name, int(repeat or 0)


def is_rival(entrant: str) -> bool:
    """Whether it is a built-in method other than `waco`."""
    return entrant != "waco" and _is_built_in(identify(entrant)[0].partition("[")[0])


@dataclass(frozen=True)
class Loader:
    """From an entrant to its method. `custom` stands in for every other way of finding one."""

    settings: Settings
    custom: Callable[[str], Method] | None = None

    def __call__(self, entrant: str) -> Method:
        name, repeat = identify(entrant)
        if self.custom:
            return self.custom(name)
        settings = self.settings
        name, parameters = settings.point(name)
        if name in settings.files:
            return own.with_parameters(own.load_file(settings.files[name], settings.compiler), parameters)
        if self.is_own(name):
            return own.with_parameters(own.load_installed(name), parameters)
        if odd := parameters.keys() - ({"trials"} if registry.is_measuring(name) else set()):
            raise InputError(
                f"{name} has no parameter {min(odd)}; of built-in methods, only tuners have trials"
            )
        if not isinstance(trials := parameters.get("trials", settings.trials), int | None):
            raise InputError(f"trials must be a whole number, not {trials!r}")
        return registry.load(name, model=settings.model, seed=settings.seed + repeat, trials=trials)

    def supports(self, entrant: str, problem: Problem | PluginProblem) -> bool:
        return self._suited(entrant, problem) is not None

    def suited(self, entrant: str, problem: Problem | PluginProblem) -> Method:
        """The method as it takes a problem that it supports."""
        if (method := self._suited(entrant, problem)) is None:
            raise InputError(f"it no longer supports {problem.label}")
        return method

    def _suited(self, entrant: str, problem: Problem | PluginProblem) -> Method | None:
        method = self(entrant)
        if not self.custom and not self.is_own(identify(entrant)[0]):
            return registry.suited(method, problem)
        if method.supports(cast(Problem, problem)):
            return method
        return None if isinstance(problem, PluginProblem) else relaid(method, problem)

    def is_measuring(self, name: str) -> bool:
        return registry.is_measuring(self.settings.point(name)[0])

    def describe(self, name: str, method: Method) -> dict[str, object]:
        """`dependencies` is what a user's method is made of besides its own text: files, or a package."""
        name, parameters = self.settings.point(name)
        if file := self.settings.files.get(name):
            needs = own.local_dependencies(file)
        else:
            needs = {"package": own.installed_origin(name)} if self.is_own(name) else {}
        kinds = {"peer": method.peer, "measuring": registry.is_measuring(name), "own": self.is_own(name)}
        point = {"base": name, "parameters": parameters}
        origin = describe_own(name, method, file) if self.is_own(name) else {}
        return {"description": method.description, **kinds, **point, **origin, "dependencies": needs}

    def is_own(self, name: str) -> bool:
        name = self.settings.point(name)[0]
        return name in self.settings.files or (not _is_built_in(name) and name in own.installed_names())


def name_files(paths: Iterable[Path], compiler: str | None) -> dict[str, own.MethodFile]:
    """A method whose name another has too goes by its file's whole name."""
    files = [own.MethodFile.read(path) for path in {path.resolve(): path for path in paths}.values()]
    wishes = [without_paths(own.load_file(file, compiler).name) for file in files]
    uses = Counter([*wishes, ALL])
    named: dict[str, own.MethodFile] = {}
    for file, wish in zip(files, wishes, strict=True):
        name = file.path.name if uses[wish] > 1 or _is_built_in(wish) else wish
        if name in named:
            raise InputError(f"two method files are named {name}; rename one")
        if not name.isprintable() or not 0 < len(name.encode()) <= _LONGEST_NAME:
            raise InputError(f"a method's name is 1 to {_LONGEST_NAME} bytes of printable text, not {name!r}")
        named[name] = file
    return named


def method_names(asked: Sequence[str] | None, files: Iterable[str]) -> tuple[str, ...]:
    """The default if none is asked for, with `all` spelt out and every file's method added."""
    names = []
    for name in registry.default_names() if asked is None else asked:
        if name == ALL:
            names += [each for each in registry.names() if not registry.unavailable(each)]
            names += own.installed_names()
        elif not name.isprintable():
            raise InputError(f"unknown method {name!r}")
        else:
            names.append(name)
    return tuple(dict.fromkeys([*names, *files]))


def _is_built_in(name: str) -> bool:
    return name.partition(":")[0] in registry.names()
