"""From a stored run back to its settings and sources. A run holds no path, so files are found by hash.

A run may come from a stranger, so nothing that it holds is ever run: no code, and no compiler's command.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from waco_baselines.own import MethodFile
from waco_kernels.errors import InputError
from waco_suite.bench.scan import scan_sources
from waco_suite.bench.settings import Settings
from waco_suite.corpus.sources import Source, resolve
from waco_suite.corpus.suites import SUITES
from waco_suite.operations.labels import SHIPPED
from waco_suite.operations.plugin import name_plugins
from waco_suite.store.runs import Run
from waco_suite.workers.executor import InlineModel
from waco_suite.workers.progress import Progress

_MOST_NAMED = 5


def stored_settings(
    run: Run,
    method_files: Sequence[Path],
    model: Path | None,
    compiler: str | None,
    timeout: float | None,
    op_files: Sequence[Path] = (),
) -> Settings:
    stored = run.header["settings"]
    given = {file.hash: file for file in map(MethodFile.read, method_files)}
    for name, wanted in stored["files"].items():
        if wanted not in given:
            hint = "no --method-file has that text" if given else "give its file with --method-file"
            raise InputError(f"the run's method {name} has the source hash {wanted[:12]}; {hint}")
    if odd := [file for file in given.values() if file.hash not in stored["files"].values()]:
        raise InputError(f"the run has no method from {odd[0].path.name}")
    # The sources were chosen by `min_nnz` already.
    plain = {field.name for field in fields(Settings)} & stored.keys() - {"min_nnz"}
    options: dict[str, Any] = {name: stored[name] for name in plain}
    options |= {name: tuple(value) for name, value in options.items() if isinstance(value, list)}
    options |= {"methods": tuple(run.header["methods"]), "model": model, "compiler": compiler}
    options["files"] = {name: given[wanted] for name, wanted in stored["files"].items()}
    options["op_files"] = plugins = name_plugins(op_files, stored["ops"])
    if unused := plugins.keys() - stored["op_files"].keys():
        raise InputError(f"the run has no operation {min(unused)}")
    for name, wanted in stored["op_files"].items():
        if name not in SHIPPED and (name not in plugins or plugins[name].file.hash != wanted):
            raise InputError(f"the run's operation {name} has the hash {wanted[:12]}; give it with --op-file")
    options["timeout"] = timeout or stored["timeout"]
    settings = Settings(**options)
    if (wanted := stored["model"]) != (InlineModel.read(model).hash if model else None):
        used = f"a model with the hash {wanted[:12]}; give it with" if wanted else "the shipped models; drop"
        raise InputError(f"the run used {used} --model")
    return settings


def stored_sources(run: Run, corpora: Sequence[Path], timeout: float) -> list[Source]:
    """The run's readable patterns, under their stored names and families, without the renumbered ones."""
    rows = [row for row in run.tables["matrices"].to_pylist() if row["pattern_hash"] and not row["ordering"]]
    missing = {row["matrix"]: run.hashes[row["matrix"]] for row in rows}
    found: dict[str, Source] = {}
    with Progress() as progress:
        for candidates in _candidates(run, corpora, missing):
            scans = scan_sources(candidates, timeout, progress, "Finding the patterns")
            by_hash = {scan.identity(run.header["settings"]["values"]): one for one, scan in scans.items()}
            for name in [name for name, wanted in missing.items() if wanted in by_hash]:
                found[name] = by_hash[missing.pop(name)]
            if not missing:
                return [_as_stored(found[row["matrix"]], row) for row in rows]
    names = ", ".join(list(missing)[:_MOST_NAMED]) + (", …" if len(missing) > _MOST_NAMED else "")
    hint = "no file in --corpus has their hashes" if corpora else "give their folder with --corpus"
    raise InputError(f"can't find {len(missing)} of the run's {len(rows)} patterns ({names}): {hint}")


def _candidates(run: Run, corpora: Sequence[Path], missing: dict[str, str]) -> Iterator[list[Source]]:
    """The cheapest guesses first. `missing` shrinks between them."""

    def named(sources: Sequence[Source]) -> list[Source]:
        stems = {name.rpartition("/")[2] for name in missing}
        return [source for source in sources if source.name.rpartition("/")[2] in stems]

    files = resolve([str(corpus.absolute()) for corpus in corpora]) if corpora else []
    tried = named(files)
    yield tried
    yield named([source for suite in SUITES.values() for source in suite()])
    for corpus in [[folder] for folder in corpora] or [[]]:
        for argument in run.header["sources"]:
            sources: list[Source] = []
            with suppress(InputError):
                sources = resolve([argument], corpus=corpus)
            yield named(sources)
    yield [source for source in files if source not in tried]


def _as_stored(source: Source, row: dict[str, Any]) -> Source:
    about = {name: row[name] for name in ("family", "split", "credit", "kind")}
    return replace(source, name=row["matrix"], order=len(row["shape"]), **about)
