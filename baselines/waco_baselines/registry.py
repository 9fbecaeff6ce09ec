"""The known methods, by name. Asking about a method loads no native library.

A new method is a module in `libraries/`, `fixed/` or `tuners/`, and a line in `_ENTRIES`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from waco_baselines.common.layouts import relaid
from waco_baselines.fixed.aspt import Aspt
from waco_baselines.fixed.expert_csr import ExpertCsr
from waco_baselines.fixed.fixed_csr import FixedCsr
from waco_baselines.libraries import aocl, eigen, genten, mkl, spgemm, sptrsv
from waco_baselines.libraries.dense import Dense
from waco_baselines.libraries.graphblas import GraphBlas
from waco_baselines.libraries.mkl_bsr import MklBsr
from waco_baselines.libraries.scipy_sparse import ScipySparse
from waco_baselines.libraries.torch_sparse import TorchSparse
from waco_baselines.method import Method, PluginProblem, Prepared
from waco_baselines.tuners.ablations import FormatOnly, ScheduleOnly
from waco_baselines.tuners.autosparse import STRATEGIES, AutoSparse
from waco_baselines.tuners.bayes import Bayes
from waco_baselines.tuners.best_format.method import BestFormat
from waco_baselines.tuners.random_search import RandomSearch
from waco_baselines.tuners.search.trials import DEFAULT_TRIALS
from waco_baselines.tuners.tvm_s import TvmS
from waco_baselines.tuners.waco_paper import WacoPaper
from waco_baselines.tuners.waco_search import WacoSearch
from waco_baselines.tuners.waco_survey import DEFAULT_TRIALS as SURVEY_TRIALS
from waco_baselines.tuners.waco_survey import WacoSurvey
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import OPERATIONS, Problem
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse


@dataclass(frozen=True)
class _Options:
    model: Path | None
    seed: int
    trials: int
    variant: str  # What follows a colon in the name.


@dataclass(frozen=True)
class _Entry:
    make: Callable[[_Options], Method]
    unavailable: Callable[[], str | None] = lambda: None
    trials: int = 0  # A measuring tuner's default budget.
    reimplementation: bool = False
    variants: tuple[str, ...] = ()
    slow_to_load: bool = False


@dataclass(frozen=True)
class Listing:
    """What can be said of a method whether or not it is installed."""

    name: str
    description: str
    operations: tuple[str, ...] = ()
    peer: bool = False
    measuring: bool = False
    reimplementation: bool = False
    variants: tuple[str, ...] = ()
    unavailable: str | None = None


def _missing(module: str, title: str, extra: str) -> str | None:
    return None if find_spec(module) else f"{title} isn't installed; run pip install 'waco-bench[{extra}]'"


_tuner = partial(_Entry, trials=DEFAULT_TRIALS)
_ENTRIES = {
    "waco": _Entry(lambda options: WacoSearch(options.model, options.seed)),
    "waco-paper": _Entry(lambda options: WacoPaper(options.model, options.seed), reimplementation=True),
    "waco-survey": _Entry(lambda options: WacoSurvey(options.trials, options.seed), trials=SURVEY_TRIALS),
    "fixed-csr": _Entry(lambda _: FixedCsr(), reimplementation=True),
    "mkl": _Entry(lambda _: mkl.Mkl(inspect=True), mkl.unavailable),
    "mkl-naive": _Entry(lambda _: mkl.Mkl(inspect=False), mkl.unavailable),
    "mkl-bsr": _Entry(lambda _: MklBsr(), mkl.unavailable),
    "aocl": _Entry(lambda _: aocl.Aocl(inspect=True), aocl.unavailable),
    "aocl-naive": _Entry(lambda _: aocl.Aocl(inspect=False), aocl.unavailable),
    "scipy": _Entry(lambda _: ScipySparse()),
    "torch": _Entry(lambda _: TorchSparse(), lambda: _missing("torch", "torch", "train"), slow_to_load=True),
    "graphblas": _Entry(
        lambda _: GraphBlas(), lambda: _missing("suitesparse_graphblas", "GraphBLAS", "peers")
    ),
    "eigen": _Entry(lambda _: eigen.Eigen(), eigen.unavailable),
    "genten": _Entry(lambda _: genten.GenTen(), genten.unavailable),
    "aspt": _Entry(lambda _: Aspt(), reimplementation=True),
    "expert-csr": _Entry(lambda _: ExpertCsr()),
    "dense": _Entry(lambda _: Dense()),
    "best-format": _Entry(lambda options: BestFormat(options.model), reimplementation=True),
    "random": _tuner(lambda options: RandomSearch(options.trials, options.seed)),
    "bayes": _tuner(
        lambda options: Bayes(options.trials, options.seed),
        lambda: _missing("skopt", "scikit-optimize", "peers"),
    ),
    "autosparse": _tuner(
        lambda options: AutoSparse(options.trials, options.seed, options.variant),
        reimplementation=True,
        variants=tuple(STRATEGIES),
    ),
    "tvm-s": _tuner(lambda options: TvmS(options.trials, options.seed), reimplementation=True),
    "format-only": _tuner(lambda options: FormatOnly(options.trials, options.seed)),
    "schedule-only": _tuner(lambda options: ScheduleOnly(options.trials, options.seed)),
}
_Prepare = Callable[[Sparse, Target], Prepared]
# The methods that have each shipped plug-in operation.
_PLUGINS: dict[str, dict[str, _Prepare]] = {
    "spgemm": {"scipy": spgemm.with_scipy, "mkl": spgemm.with_mkl, "graphblas": spgemm.with_graphblas},
    "sptrsv": {
        "scipy": sptrsv.with_scipy,
        "mkl": partial(sptrsv.with_mkl, inspect=True),
        "mkl-naive": partial(sptrsv.with_mkl, inspect=False),
    },
}


@dataclass(frozen=True)
class _OnPlugin:
    name: str
    description: str
    peer: bool
    operation: str

    def supports(self, problem: Problem) -> bool:
        return problem.name == self.operation

    def prepare(self, sparse: Sparse, problem: Problem, target: Target) -> Prepared:
        return _PLUGINS[self.operation][self.name](sparse, target)


def suited(method: Method, problem: Problem | PluginProblem) -> Method | None:
    """A built-in method as it takes the problem, if it can.

    Each has a transposed product as the plain one of the transpose, as an operator's `.T` does.
    """
    if isinstance(problem, PluginProblem):
        able = method.name in _PLUGINS.get(problem.name, {})
        return _OnPlugin(method.name, method.description, method.peer, problem.name) if able else None
    if problem.name is None and (adapted := relaid(method, problem)):
        return adapted
    return method if method.supports(problem) else None


def names() -> list[str]:
    return list(_ENTRIES)


def default_names() -> list[str]:
    """WACO and every installed peer but torch, whose import would add seconds to each matrix's worker."""
    quick = (name for name, entry in _ENTRIES.items() if not entry.slow_to_load)
    return ["waco", *(name for name in quick if not unavailable(name) and load(name).peer)]


def unavailable(name: str) -> str | None:
    """Why the method can't run here and how to install it, or None if it can."""
    return _entry(name).unavailable()


def is_measuring(name: str) -> bool:
    """Whether it is a tuner that spends a budget of `trials`. False for a name that isn't known here."""
    entry = _ENTRIES.get(name.partition(":")[0])
    return entry is not None and entry.trials > 0


def listings() -> list[Listing]:
    """The built-in methods, and then those that installed packages declare."""
    from waco_baselines.own import installed_names, load_installed

    found = [_listing(name, _make(name, None, 0, None), entry) for name, entry in _ENTRIES.items()]
    for name in (name for name in installed_names() if name not in _ENTRIES):
        try:
            found.append(_listing(name, load_installed(name)))
        except InputError as error:
            found.append(Listing(name, "From an installed package", unavailable=str(error)))
    return found


def _listing(name: str, method: Method, entry: _Entry | None = None) -> Listing:
    operations = tuple(each for each in OPERATIONS if method.supports(Problem.parse(each)))
    operations += tuple(each for each, methods in _PLUGINS.items() if name in methods)
    known = (entry.trials > 0, entry.reimplementation, entry.variants, entry.unavailable()) if entry else ()
    return Listing(name, method.description, operations, method.peer, *known)


def load(name: str, *, model: Path | str | None = None, seed: int = 0, trials: int | None = None) -> Method:
    """The method of that name. It ignores the options that it has no use for."""
    if reason := unavailable(name):
        raise InputError(f"method {name!r} is unavailable: {reason}")
    if trials is not None and trials < 1:
        raise InputError(f"trials must be at least 1, not {trials}")
    return _make(name, Path(model) if model else None, seed, trials)


def _make(name: str, model: Path | None, seed: int, trials: int | None) -> Method:
    entry = _entry(name)
    return entry.make(_Options(model, seed, trials or entry.trials, name.partition(":")[2]))


def _entry(name: str) -> _Entry:
    base, colon, variant = name.partition(":")
    if base not in _ENTRIES:
        raise InputError(f"unknown method {name!r}; the methods are {', '.join(_ENTRIES)}")
    entry = _ENTRIES[base]
    if colon and variant not in entry.variants:
        raise InputError(f"{base} has no option {variant!r}; it has {', '.join(entry.variants) or 'none'}")
    return entry
