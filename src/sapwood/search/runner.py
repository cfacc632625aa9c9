"""Which candidates a search tries, in what order, and when it stops."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from time import monotonic

from sapwood.evaluation.parallel import Progress
from sapwood.search.checkpoint import Checkpoint
from sapwood.search.space import Candidate, Space
from sapwood.search.study import Trial

_N_STARTUP_TRIALS = 10


@dataclass(eq=False)
class TrialRunner:
    """Tries each candidate at most once, counting those that a checkpoint already holds."""

    # Takes candidates as it is ready for them, and yields their trials as they end.
    try_candidates: Callable[[Iterable[Candidate]], Iterator[list[Trial]]]
    total: int
    deadline: float  # By `time.monotonic`.
    checkpoint: Checkpoint | None
    resumed: dict[str, Trial]  # By the candidate's key, as are the two below.
    progress: Progress
    out_of_time: bool = False
    _taken: dict[str, Candidate] = field(default_factory=dict)
    _done: dict[str, Trial] = field(default_factory=dict)
    _has_started: bool = False  # At least one candidate is tried, however short the time.

    @property
    def trials(self) -> list[Trial]:
        """In the order proposed."""
        return [self._done[key] for key in self._taken]

    def run(self, candidates: Iterable[Candidate]) -> None:
        reported = len(self._done)
        for trials in self.try_candidates(self._untried(candidates)):
            if self.checkpoint is not None:
                self.checkpoint.add(trials)
            for trial in trials:
                self._done[trial.candidate.key] = trial
                reported = len(self._done)
                self.progress(reported, self.total)
        if len(self._done) > reported:  # Trials came from the checkpoint.
            self.progress(len(self._done), self.total)

    def run_bayes(
        self, space: Space, random: Iterator[Candidate], seed: int, batch_size: int
    ) -> None:
        """After a random start, ask for `batch_size` candidates a round."""
        from sapwood.search.bayes import Proposer  # Optuna is slow to load.

        self.run(islice(random, min(self.total, _N_STARTUP_TRIALS)))
        self.run(trial.candidate for trial in self.resumed.values())
        proposer, n_recorded = Proposer(space, seed), 0

        def proposals() -> Iterator[Candidate]:
            for _ in range(min(batch_size, self.total - len(self._taken))):
                unseen = (each for each in random if each.key not in self._taken)
                if candidate := proposer.propose(self._taken) or next(unseen, None):
                    yield candidate

        while n_recorded < len(self._done) < self.total and not self.out_of_time:
            for trial in self.trials[n_recorded:]:
                proposer.record(trial.candidate, trial.score)
            n_recorded = len(self._done)
            self.run(proposals())

    def _untried(self, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        for candidate in candidates:
            key = candidate.key
            if len(self._taken) == self.total:
                return
            if key in self._taken:
                continue
            if key in self.resumed:
                self._taken[key], self._done[key] = candidate, self.resumed[key]
            elif self._has_started and monotonic() > self.deadline:
                self.out_of_time = True
                yield from self._untried(trial.candidate for trial in self.resumed.values())
                return
            else:
                self._taken[key], self._has_started = candidate, True
                yield candidate
