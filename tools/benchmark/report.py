"""The measurements as a Markdown table, as JSON and as a chart."""

import json
from statistics import geometric_mean

from worker import OURS, RIVALS

TITLES = ["kernel", "API", "spv2llvm", *(rival.runtime for rival in RIVALS), "speed-up"]
TITLES += ["first launch", "best rival's", "ratio"]


def _ours(times):
    """That of our slower flavour."""
    return max((times[column] for column in OURS if column in times), default=None)


def _best_rival(times):
    return min((times[column] for column in RIVALS if column in times), default=None)


def _ratio(row, times):
    """There is none if spv2llvm went wrong, or if every rival did."""
    if any(column in row.errors for column in OURS) or not _best_rival(times):
        return None
    return _best_rival(times) / _ours(times)


def speedup(row):
    return _ratio(row, row.launch)


def _first_ratio(row):
    return _ratio(row, row.first)


def _line(cells):
    return f"| {' | '.join(cells)} |"


def _cell(value, form):
    return "" if value is None else form.format(value)


def head():
    return f"{_line(TITLES)}\n{_line(['---'] * 2 + ['---:'] * (len(TITLES) - 2))}"


def line(name, row):
    def time(column):
        return "fails" if column in row.errors else _cell(row.launch.get(column), "{:.2f}")

    ours = [column for column in OURS if time(column)]
    cells = [name, " / ".join(column.api for column in ours), " / ".join(map(time, ours))]
    cells += [*map(time, RIVALS), _cell(speedup(row), "{:.2f}x")]
    cells += [_cell(pick(row.first), "{:.0f}") for pick in (_ours, _best_rival)]
    return _line([*cells, _cell(_first_ratio(row), "{:.2f}x")])


def foot(rows, machine):
    compared = [row for row in rows.values() if speedup(row)]
    note = f"\nTimes are in milliseconds, on {machine}."
    if not compared:
        return note
    speed, first = (
        f"**{geometric_mean(map(of, compared)):.2f}x**" for of in (speedup, _first_ratio)
    )
    title = "geometric mean" + f" of {len(compared)}" * (len(compared) < len(rows))
    return f"{_line([title, *[''] * (len(RIVALS) + 2), speed, '', '', first])}\n{note}"


def as_json(rows, machine):
    def named(values):
        return {f"{column.runtime} {column.api}": value for column, value in values.items()}

    kernels = {
        name: {kind: named(values) for kind, values in vars(row).items()}
        for name, row in rows.items()
    }
    return json.dumps({"machine": str(machine), "kernels": kernels}, indent=2)


def chart(rows, machine, path):
    from matplotlib import pyplot

    ratios = sorted((speedup(row), name) for name, row in rows.items() if speedup(row))
    widths, names = [ratio for ratio, _ in ratios], [name for _, name in ratios]
    figure, axes = pyplot.subplots(figsize=(7, 1 + 0.28 * len(ratios)), layout="constrained")
    colours = ["#3b6fb6" if ratio >= 1 else "#c4473a" for ratio in widths]
    axes.bar_label(axes.barh(names, widths, color=colours), fmt=" %.1fx")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel(f"speed-up over the fastest of PoCL, Intel and lavapipe\n{machine}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)
