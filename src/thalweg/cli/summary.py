"""What ``thalweg fit`` prints: the report, with any derived quantities and rival models."""

from dataclasses import dataclass
from typing import Any

from thalweg.cli.wording import reworded_fields, reworded_report
from thalweg.fitting import report
from thalweg.fitting.comparison import compare
from thalweg.fitting.exports import plain
from thalweg.fitting.result import FitResult


@dataclass
class Summary:
    result: Any
    level: float | None
    method: str
    formulas: list[str]
    rivals: list[Any]

    def __post_init__(self) -> None:
        self.level = 0.95 if self.level is None and self.method == "bootstrap" else self.level

    def to_csv(self, path: Any) -> Any:
        return self.result.to_csv(path, self._level, self.method)

    def to_dict(self) -> dict[str, Any]:
        content = reworded_fields(self.result.to_dict(self._level, self.method))
        if self.formulas:
            content["derived"] = plain(self._derived())
        if self.rivals:
            content["comparison"] = plain(compare(self.result, *self.rivals).reset_index().to_dict("records"))
        return content

    def __str__(self) -> str:
        blocks = [report.as_text(reworded_report(self.result.report(self.level, self.method)))]
        if self.formulas:
            blocks.append("\n".join(map(self._line_of, self._derived())))
        if self.rivals:
            table = compare(self.result, *self.rivals).drop(columns=["aicc", "bic"]).rename(index=report.printable)
            formatters = {"versus": report.printable}
            blocks.append(table.to_string(float_format="{:.4g}".format, na_rep="", formatters=formatters))
        return "\n\n".join(blocks)

    @property
    def _level(self) -> float:
        return 0.95 if self.level is None else self.level

    def _line_of(self, row: dict[str, Any]) -> str:
        figures = f"{row['value']:.6g} with an error of {row['stderr']:.3g}"
        interval = f"{100 * self._level:g}% interval {row['low']:.6g} to {row['high']:.6g}"
        group = f"{row['group']}: " if "group" in row else ""
        return report.printable(f"{group}{row['formula']} = {figures}; {interval}")

    def _derived(self) -> list[dict[str, Any]]:
        if isinstance(result := self.result, FitResult):
            return [self._quantity(result, formula) for formula in self.formulas]
        return [
            {"group": result.label(key), **self._quantity(fit, formula)}
            for key, fit in result.items()
            if fit.n_points
            for formula in self.formulas
        ]

    def _quantity(self, fit: FitResult, formula: str) -> dict[str, Any]:
        found = fit.derive(formula, self._level)
        return {"formula": formula.strip(), **{key: getattr(found, key) for key in ("value", "stderr", "low", "high")}}
