"""The text of a run folder's `summary.json` and `report.html`."""

import json
from dataclasses import dataclass

from sapwood.report import summaries
from sapwood.report.html.run import run_page, with_test
from sapwood.report.speller import Speller
from sapwood.results.fit import FitResult
from sapwood.results.sealed import SealedScores


@dataclass(frozen=True, slots=True)
class RunFiles:
    """Each method returns the summary and the page."""

    speller: Speller

    def of_fit(self, result: FitResult) -> tuple[str, str]:
        result = self.speller.warnings(result)
        summary = summaries.fit_summary(result, self.speller)
        return summaries.to_json(summary), run_page(result, self.speller)

    def with_test(self, summary: str, page: str, test: SealedScores) -> tuple[str, str]:
        test = self.speller.warnings(test)
        tested = summaries.with_test(json.loads(summary), test)
        return summaries.to_json(tested), with_test(page, test, self.speller)
