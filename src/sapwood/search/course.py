"""The course of a search: which candidates are tried, in what order, and when it stops."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from time import monotonic

import numpy as np

from sapwood.evaluation.parallel import Progress
from sapwood.search.checkpoint import Checkpoint
from sapwood.search.space import Candidate, Space
from sapwood.search.trial import Trial

# Takes candidates as it is ready for them, and yields their trials as they end.
Tester = Callable[[Iterable[Candidate]], Iterator[list[Trial]]]

_RANDOM_START = 10


class Course:
    """Tries each candidate at most once, counting those that a checkpoint already holds."""

    def __init__(
        self,
        tester: Tester,
        total: int,
        deadline: float,
        earlier: list[Trial],
        checkpoint: Checkpoint | None,
        progress: Progress,
    ) -> None:
        self._tester, self._total, self._deadline = tester, total, deadline
        self._checkpoint, self._progress = checkpoint, progress
        self._earlier = {trial.candidate.key: trial for trial in earlier}
        self._taken: dict[str, Candidate] = {}
        self._done: dict[str, Trial] = {}
        self._has_started = False
        self.out_of_time = False

    @property
    def trials(self) -> list[Trial]:
        """In the order proposed."""
        return [self._done[key] for key in self._taken]

    def run(self, candidates: Iterable[Candidate]) -> None:
        reported = len(self._done)
        for trials in self._tester(self._untried(candidates)):
            if self._checkpoint is not None:
                self._checkpoint.add(trials)
            for trial in trials:
                self._done[trial.candidate.key] = trial
                reported = len(self._done)
                self._progress(reported, self._total)
        if len(self._done) > reported:
            self._progress(len(self._done), self._total)

    def run_bayes(self, space: Space, random: Iterator[Candidate], seed: int, at_once: int) -> None:
        """After a random start, ask for `at_once` candidates a round."""
        from sapwood.search.bayes import Proposer

        self.run(islice(random, min(self._total, _RANDOM_START)))
        self.run(trial.candidate for trial in self._earlier.values())
        proposer, n_told = Proposer(space, seed), 0

        def proposals() -> Iterator[Candidate]:
            for _ in range(min(at_once, self._total - len(self._taken))):
                unseen = (each for each in random if each.key not in self._taken)
                if candidate := proposer.propose(self._taken) or next(unseen, None):
                    yield candidate

        while n_told < len(self._done) < self._total and not self.out_of_time:
            for trial in self.trials[n_told:]:
                proposer.record(trial.candidate, trial.score)
            n_told = len(self._done)
            self.run(proposals())

    def _untried(self, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        for candidate in candidates:
            key = candidate.key
            if len(self._taken) == self._total:
                return
            if key in self._taken:
                continue
            if key in self._earlier:
                self._taken[key], self._done[key] = candidate, self._earlier[key]
            elif self._has_started and monotonic() > self._deadline:
                self.out_of_time = True
                yield from self._untried(trial.candidate for trial in self._earlier.values())
                return
            else:
                self._taken[key], self._has_started = candidate, True
                yield candidate


def deadline_after(seconds: float | None) -> float:
    return math.inf if seconds is None else monotonic() + seconds


def streams(seed: int) -> list[np.random.Generator]:
    """Generators for the blocks, the candidates and the resamples, none disturbing another."""
    return np.random.default_rng(seed).spawn(3)
