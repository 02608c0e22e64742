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

_FIGURES = {"macro_f1": "Macro-F1", "hierarchical_f1": "Hier. F1", "h_loss": "H-loss"}
_AIMS = {"hierarchical_f1": "hierarchical F1", "h_loss": "H-loss"}
_SIGNIFICANT = 0.05
_MUCH_SHARED = 0.1
_SLIGHT = 0.003  # a difference in accuracy


def comparisons(summary: Summary) -> list[dict[str, Any]]:
    """The comparisons that the run made, the most trustworthy first."""
    return [summary[rows] for rows in ("test", "valid") if rows in summary]


def caption(comparison: dict[str, Any]) -> str:
    text = f"On {comparison['rows']:,} {comparison['source']}."
    if unseen := comparison["unseen"]:
        text += f" {unseen:,} are of a class that no other training row has, and count as errors."
    for part, count in comparison.get("shared", {}).items():
        text += f" Shared with the {part} rows, by a copy or a group, and so no fresh evidence: {count:,}."
    return text


def duplicates(summary: Summary) -> list[str]:
    if not (count := summary.get("duplicates")):
        return []
    return [f"Duplicate or near-duplicate training rows: {count:,}, kept on one side of every split"]


def headings(comparison: dict[str, Any]) -> list[str]:
    figures = (title for figure, title in _FIGURES.items() if figure in comparison)
    return ["", "All right" if "aim" in comparison else "Accuracy", "95% interval", *figures, "Against flat"]


def table(comparison: dict[str, Any]) -> list[list[str]]:
    """A line under the headings for each contestant that took part."""
    lines = []
    for name, title in TITLES.items():
        if (accuracy := comparison["accuracy"][name]) is not None:
            low, high = comparison["interval"][name]
            figures = (comparison[figure][name] for figure in _FIGURES if figure in comparison)
            duel = name != "flat" and comparison.get("against_flat", {}).get(name)
            lines.append(
                [
                    title,
                    f"{accuracy:.1%}",
                    f"{100 * low:.1f} to {100 * high:.1f}",
                    *("" if own is None else f"{own:.3f}" for own in figures),
                    f"+{duel['wins']} -{duel['losses']}, {_p(duel['p'])}" if duel else "",
                ]
            )
    return lines


def headline(summary: Summary) -> str:
    if not (made := comparisons(summary)):
        return "The model is trained, but could not be tested."
    rows = "test rows" if "test" in summary else "rows that it had not seen"
    how_often = f"{made[0]['accuracy']['model']:.0%} of the time, on {made[0]['rows']:,} {rows}"
    if aim := made[0].get("aim"):
        return (
            f"The model gets all of a row's labels right {how_often}. Its {_AIMS[aim]} is {made[0][aim]['model']:.3f}."
        )
    return f"The model is right {how_often}."


def advice(summary: Summary) -> str:
    """Whether to keep the taxonomy, or to trust the tree. It rests on the validation rows, never on the test rows."""
    accuracy, count = summary.get("valid", {}).get("accuracy", {}), summary.get("changes")
    if count == 0:
        return "Your taxonomy: keep it. No change clearly helps."
    only_corrects = bool(count) and summary.get("corrections") == count
    make = f"Your taxonomy: make {_changes(count)}{', to correct misfiled classes' * only_corrects}." if count else ""
    if accuracy.get("given") is None:
        return make or _on_browsing(summary)
    if only_corrects and "aim" not in summary["valid"] and abs(accuracy["evolved"] - accuracy["given"]) < _SLIGHT:
        return f"{make} That hardly affects accuracy."
    figures = _tree_against("given", summary["valid"])
    if count:
        return f"{make} A classifier that follows it then gets {figures} now."
    return f"The evolved tree was drawn without regard to your taxonomy, and gets {figures} for yours."


def _on_browsing(summary: Summary) -> str:
    """With no taxonomy the tree is drawn for people, and may classify far worse than the model."""
    valid = summary.get("valid")
    if not valid or "aim" in valid or valid["interval"]["evolved"][1] >= valid["accuracy"]["model"]:
        return ""
    return f"Predict with the model, not by the tree alone, which gets {_tree_against('model', valid)}."


def _tree_against(rival: str, valid: dict[str, Any]) -> str:
    aim = valid.get("aim", "accuracy")
    tree, other = valid[aim]["evolved"], valid[aim][rival]
    if aim in _AIMS:
        return f"{tree:.3f} in {_AIMS[aim]} on the held-out rows, against {other:.3f}"
    return f"{tree:.1%} of the held-out rows right, against {other:.1%}"


def coverage(summary: Summary) -> list[str]:
    shares = [f"{own['coverage']:.0%} at {own['precision']:.0%}" for own in summary.get("coverage", ())]
    return [f"Rows that need no review, by `predict --precision`: {', '.join(shares)}"] if shares else []


def _changes(count: int) -> str:
    return "1 change" if count == 1 else f"{count:,} changes"


def verdict(summary: Summary) -> str:
    if not (made := comparisons(summary)):
        return "No class has a second, different row to hold out, so nothing here says how good the model is."
    return _against_flat(made[0]) + _reservations(summary)


def _reservations(summary: Summary) -> str:
    test, valid = summary.get("test"), summary.get("valid")
    text = ""
    rows = test or valid or {}
    if max((shared := rows.get("shared", {})).values(), default=0) >= _MUCH_SHARED * rows["rows"]:
        part = max(shared, key=shared.get)
        text = f" But {shared[part]:,} of these {rows['rows']:,} rows are shared with the {part} rows."
    if not summary.get("libsvm", {}).get("confirms", True):
        text += " LibSVM's count for the best tree differs from the search's; the figures here are LibSVM's."
    if test and valid:
        (low, high), (forecast_low, forecast_high) = test["interval"]["model"], valid["interval"]["model"]
        if high < forecast_low or low > forecast_high:
            text += f" The test rows disagree with the forecast of {valid['accuracy']['model']:.1%} by more than chance"
            text += (
                ", so they are not drawn like the other rows; if rows come in groups or drift, see --group and --time."
                if high < forecast_low
                else ": they are easier, or the final model gained much from learning from all the rows."
            )
    return text


def _against_flat(comparison: dict[str, Any]) -> str:
    aim = comparison.get("aim", "accuracy")
    model, flat = comparison[aim]["model"], comparison[aim]["flat"]
    if flat is None:
        return f"The model gets {model:.1%} right. There are too many classes to train a flat classifier."
    duel, form = comparison["against_flat"]["model"], ".3f" if aim in _AIMS else ".1%"
    figures = f"{model:{form}} against {flat:{form}} ({_p(duel['p'])})"
    gain = flat - model if aim == "h_loss" else model - flat
    if duel["p"] >= _SIGNIFICANT or (aim in _AIMS and gain * (duel["wins"] - duel["losses"]) <= 0):
        return f"The flat classifier is as good as the model, as far as these rows can tell: the model has {figures}."
    if gain < 0:
        return f"The flat classifier is better than the model, which has {figures}."
    return f"The model beats the flat classifier, {figures}" + (
        "." if aim in _AIMS else f": {gain / (1 - flat):.0%} fewer errors."
    )


def _p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
