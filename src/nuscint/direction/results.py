"""The tables of an evaluation, from every model's scores."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from nuscint.direction.comparisons import (
    neutral_current_check,
    paired_changes,
    sample_changes,
    zenith_width_changes,
)
from nuscint.direction.scores import Row, Scores

ByModel = Mapping[str, Scores]


@dataclass(frozen=True)
class Results:
    """`varied` has the same events under named variations, and `others` has other samples by name."""

    scores: ByModel
    radius_m: float
    varied: Mapping[str, ByModel] = field(default_factory=dict)
    others: Mapping[str, ByModel] = field(default_factory=dict)

    @cached_property
    def resolution(self) -> list[Row]:
        return self._of_models(
            lambda s: ({"group": name} | s.summary(rows) for name, rows in s.groups.items())
        )

    @cached_property
    def binned(self) -> list[Row]:
        return self._of_models(lambda scores: scores.binned(self.radius_m))

    @cached_property
    def migration(self) -> list[Row]:
        return self._of_models(Scores.migration)

    @cached_property
    def against_first_model(self) -> list[Row]:
        first = next(iter(self.scores.values()))
        return self._of_models(lambda scores: () if scores is first else paired_changes(first, scores))

    @cached_property
    def changes(self) -> list[Row]:
        return self._of_cases(self.varied, paired_changes) + self._of_cases(self.others, sample_changes)

    @cached_property
    def zenith_width_changes(self) -> list[Row]:
        return self._of_cases(self.others, zenith_width_changes)

    @cached_property
    def flavour(self) -> list[Row]:
        """One figure a row, since samples differ in which they allow."""

        def rows(figures: Row) -> Iterable[Row]:
            names = [name for name in figures if not name.endswith("_error")]
            return (
                {"figure": name, "value": figures[name], "value_error": figures[f"{name}_error"]}
                for name in names
            )

        own = self._of_cases({"": self.scores}, lambda _, scores: rows(scores.flavour_areas()))
        return own + self._of_cases(
            self.others,
            lambda before, after: rows(after.flavour_areas() | neutral_current_check(before, after)),
        )

    @property
    def tables(self) -> dict[str, list[Row]]:
        """Those that have any rows."""
        names = (
            "resolution",
            "binned",
            "migration",
            "against_first_model",
            "changes",
            "zenith_width_changes",
            "flavour",
        )
        return {name: rows for name in names if (rows := getattr(self, name))}

    def _of_models(self, rows_of: Callable[[Scores], Iterable[Row]]) -> list[Row]:
        return [{"model": name} | row for name, scores in self.scores.items() for row in rows_of(scores)]

    def _of_cases(
        self, cases: Mapping[str, ByModel], rows_of: Callable[[Scores, Scores], Iterable[Row]]
    ) -> list[Row]:
        return [
            {"model": name, "case": case} | row
            for name, before in self.scores.items()
            for case, after in cases.items()
            for row in rows_of(before, after[name])
        ]
