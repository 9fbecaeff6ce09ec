"""A host's task in collecting: the missing samples of one pattern, whatever happens to its workers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from waco_kernels.errors import CompilerError
from waco_kernels.space.knobs import Choice
from waco_suite.collect.contexts import Context
from waco_suite.collect.job import Batch, CollectJob
from waco_suite.store.paths import without_paths
from waco_suite.store.provenance import describe_machine
from waco_suite.store.samples import Origin, Samples, Setting, Trial
from waco_suite.workers.executor import InlineModel
from waco_suite.workers.reuse import run_in_kept_worker
from waco_suite.workers.supervisor import worker_environment

_MOST_WORKERS = 5


@dataclass
class Harvest:
    samples: Samples = field(default_factory=Samples)
    problems: list[str] = field(default_factory=list)


def setting_of(machine: str, context: Context) -> Setting:
    target = context.target
    compiler = without_paths(target.compiler.version) if target.has_compiler else "none"
    about = target.threads, target.unit.bytes, " ".join([compiler, *target.own_flags]), context.values
    return Setting(machine, context.op, context.dtype, *about)


def lacking(
    job: CollectJob, origin: Origin, samples: Samples, machine: str, contexts: Sequence[Context]
) -> dict[Context, dict[Choice, float | None]]:
    """The contexts that still lack samples on that machine, with the times that they have."""
    found = {}
    for context in contexts:
        trials = samples.trials.get((origin, setting_of(machine, context)), {}).values()
        found[context] = {one.choice: one.seconds for one in trials if job.family in (None, one.family)}
    return {context: known for context, known in found.items() if len(known) < job.count}


@dataclass(frozen=True)
class PatternTask:
    """`job` lacks only its `known`. `contexts` is asked on the host, and `keep` gets each batch at once.

    The tasks of one `collection` share their workers.
    """

    job: CollectJob
    origin: Origin
    earlier: Samples
    contexts: Callable[[], Sequence[Context]]
    timeout: float
    collection: str
    model: InlineModel | None = None
    keep: Callable[[Samples], None] | None = None

    def __call__(self) -> Harvest:
        """After a crash or a hang, go on with one schedule at a time, so that the guilty one is recorded.

        Only then is one blamed, since the first worker may have been harmed by an earlier pattern.
        """
        job = replace(self.job, model=self.model.unpack()) if self.model else self.job
        machine, contexts = describe_machine(), self.contexts()
        harvest = Harvest(Samples(machines={machine["id"]: machine}))
        pending: list[Batch] = []
        given_up: set[str] = set()

        def receive(batch: Batch) -> None:
            pending[:] = [batch] if batch.results is None else []
            if batch.results is not None:
                part = Samples(machines=harvest.samples.machines)
                for samples in (part, harvest.samples, self.earlier):
                    samples.add(self.origin, setting_of(machine["id"], batch.context), self._trials(batch))
                if self.keep:
                    self.keep(part)

        for attempt in range(_MOST_WORKERS):
            hopeful = [context for context in contexts if str(context) not in given_up]
            known = lacking(job, self.origin, self.earlier, machine["id"], hopeful)
            if not known:
                break
            pending.clear()
            outcome = run_in_kept_worker(
                replace(job, known=known, singly=attempt > 0),
                owner=self.collection,
                timeout=self.timeout,
                environment=worker_environment(max(context.target.threads for context in known)),
                receive=receive,
            )
            if outcome.status == "ok":
                break
            if isinstance(outcome.refusal, CompilerError):
                raise outcome.refusal
            if not attempt and not outcome.refusal:
                continue
            failure, blamed = f"{outcome.status}: {outcome.detail}", list(pending)
            if blamed and len(blamed[0].schedules) == 1:
                receive(replace(blamed[0], results=dict.fromkeys(blamed[0].schedules, (None, failure))))
            if not blamed or attempt == _MOST_WORKERS - 1:
                given_up.update([outcome.step] if outcome.step else map(str, known))
                harvest.problems.append(f"gave up on {self.origin.source} {outcome.step}: {failure}")
        return harvest

    def _trials(self, batch: Batch) -> Iterator[Trial]:
        for choice, (seconds, failure) in (batch.results or {}).items():
            texts = (without_paths(text or "") or None for text in (failure, batch.bank_compilers[choice]))
            schedule, reason = batch.schedules[choice], batch.reasons[choice]
            yield Trial(choice, schedule, reason, self.job.seed, seconds, *texts)
