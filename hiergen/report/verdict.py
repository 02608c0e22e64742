"""A run's summary in words and as a table, for the terminal and the report alike."""

from typing import Any

Summary = dict[str, Any]

TITLES = {
    "model": "Model",
    "evolved": "Evolved tree",
    "given": "Your taxonomy",
    "flat": "Flat classifier",
    "majority": "Majority class",
}
HEADINGS = ("", "Accuracy", "95% interval", "Macro-F1", "Hier. F1", "Against flat")

_SIGNIFICANT = 0.05


def judged(summary: Summary) -> list[dict[str, Any]]:
    """The comparisons that the run made, the most trustworthy first."""
    return [summary[rows] for rows in ("test", "valid") if rows in summary]


def caption(comparison: dict[str, Any]) -> str:
    text = f"On {comparison['rows']:,} {comparison['source']}."
    if unseen := comparison["unseen"]:
        text += f" {unseen:,} are of a class that no other training row has, and count as errors."
    return text


def table(comparison: dict[str, Any]) -> list[list[str]]:
    """A line under HEADINGS for each contestant that took part."""
    lines = []
    for name, title in TITLES.items():
        if (accuracy := comparison["accuracy"][name]) is not None:
            low, high = comparison["interval"][name]
            f1s = (comparison[figure][name] for figure in ("macro_f1", "hierarchical_f1"))
            duel = name != "flat" and comparison.get("against_flat", {}).get(name)
            lines.append(
                [
                    title,
                    f"{accuracy:.1%}",
                    f"{100 * low:.1f} to {100 * high:.1f}",
                    *("" if f1 is None else f"{f1:.3f}" for f1 in f1s),
                    f"+{duel['wins']} -{duel['losses']}, {_p(duel['p'])}" if duel else "",
                ]
            )
    return lines


def verdict(summary: Summary) -> str:
    if not (comparisons := judged(summary)):
        return "No class has a second row to hold out, so nothing here says how good the model is."
    comparison = comparisons[0]
    model, flat = comparison["accuracy"]["model"], comparison["accuracy"]["flat"]
    if flat is None:
        return f"The model gets {model:.1%} right. There are too many classes to train a flat classifier."
    figures = f"{model:.1%} against {flat:.1%} ({_p(p := comparison['against_flat']['model']['p'])})"
    if p >= _SIGNIFICANT:
        return f"The flat classifier is as good as the model, as far as these rows can tell: the model has {figures}."
    if model < flat:
        return f"The flat classifier is better than the model, which has {figures}."
    return f"The model beats the flat classifier, {figures}: {(model - flat) / (1 - flat):.0%} fewer errors."


def _p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
