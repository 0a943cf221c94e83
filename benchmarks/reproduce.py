"""Reproduce the paper's Figures 3 and 4 and Table 2, and the slides' PACF experiments.

    python benchmarks/reproduce.py [--quick] [--docs FOLDER]

It writes the figures to docs/images, and the tables into docs/reproduction.md. Table 2 and the
ECG need the real data in $LEVAR_DATA, and are left as they are without them.
"""

import argparse
import shutil
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from statsmodels.tsa.stattools import levinson_durbin_pacf
from timing import DATA, best_time, hardware, markdown_table, rewrite, spoken

import levar
from levar.io.write.model_plots import draw_pacf

ROOT = Path(__file__).resolve().parents[1]

METHODS = {"ols": "OLS", "uniform": "UNIF", "exact": "LEV-exact", "approx": "LEV-appr"}
DISTRIBUTIONS = ("D1", "D2", "D3")
PAPER = levar.PRESETS["Paper, airborne"]
# The paper's Table 2: each method's settings, and its AUC on the two scenes.
SCENES = {"Gulfport": "abu-airport-4.mat", "San Diego": "san-diego.mat"}
DETECTORS = {
    "RX": ({"detector": "rx"}, (0.950, 0.939)),
    "LARTVAD": ({"detector": "lartvad"}, (0.994, 0.969)),
    "LEV-exact": ({"recipe": PAPER}, (0.998, 0.983)),
    "LEV-appr": ({"recipe": PAPER, "method": "approx", "rng": 0}, (0.998, 0.981)),
}


def settings(quick):
    """For S1 to S3: what varies, and the (shape, order, sample size) at each of its values."""
    usual = (500, 500) if quick else (1000, 1000)
    shapes = [(150, 150), (300, 300), usual] + ([] if quick else [(1000, 3000)])
    return {
        "S1: sample size s": {s: (usual, 5, s) for s in (100, 500, 2500, 10_000)},
        "S2: coefficients d": {(p + 1) ** 2 - 1: (usual, p, 10_000) for p in (2, 3, 5, 7)},
        "S3: pixels N": {shape[0] * shape[1]: (shape, 5, 10_000) for shape in shapes},
    }


@cache
def errors_at(shape, order, size, distribution, repeats):
    """(repeats, methods): the mean squared error of the coefficients."""
    errors = np.empty((repeats, len(METHODS)))
    for seed in range(repeats):
        rng = np.random.default_rng(seed)
        made = levar.simulate(shape, order, coefficients=distribution, rng=rng)
        for k, method in enumerate(METHODS):
            model = levar.fit(made.data, order, method=method, sample_size=size, rng=rng)
            errors[seed, k] = np.mean((model.coefficients - made.coefficients) ** 2)
    return errors


@cache
def seconds_at(shape, order, size):
    """The time of each method to select among the orders up to the true one, and to fit."""
    image = levar.simulate(shape, order, rng=0).data

    def select_and_fit(method):
        levar.select_order(image, order, method=method, sample_size=size, rng=0)
        levar.fit(image, order, method=method, sample_size=size, rng=0)

    return [best_time(partial(select_and_fit, method), budget=0) for method in METHODS]


def figure_3(path, quick):
    repeats, table = 3 if quick else 20, []
    figure = Figure(figsize=(12, 10), layout="constrained")
    for plots, (axis, points) in zip(figure.subplots(3, 3), settings(quick).items(), strict=True):
        for plot, name in zip(plots, DISTRIBUTIONS, strict=True):
            errors = np.array([errors_at(*point, name, repeats) for point in points.values()])
            mean, spread = errors.mean(axis=1), errors.std(axis=1, ddof=1) / np.sqrt(repeats)
            for k, label in enumerate(METHODS.values()):
                plot.errorbar(list(points), mean[:, k], spread[:, k], marker="osv^"[k], label=label)
            _finish(plot, axis, "MSE of the coefficients", name)
            if axis.startswith("S1"):
                _, uniform, exact, approx = mean[-1]
                ratios = f"{approx / exact:.2f}", f"{uniform / approx:.1f}"
                table.append([name, *(f"{value:.1e}" for value in mean[-1]), *ratios])
    figure.axes[0].legend()
    figure.savefig(path, dpi=80)
    header = ["", *METHODS.values(), "LEV-appr / LEV-exact", "UNIF / LEV-appr"]
    rows, columns = settings(quick)["S1: sample size s"][10_000][0]
    where = f"At {rows} x {columns}, order (5, 5) and s = 10,000, over {repeats} simulations:"
    return f"{where}\n\n{markdown_table(header, table)}"


def figure_4(path, quick):
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    for plot, (axis, points) in zip(figure.subplots(1, 3), settings(quick).items(), strict=True):
        seconds = np.array([seconds_at(*point) for point in points.values()])
        for k, label in enumerate(METHODS.values()):
            plot.plot(list(points), seconds[:, k], marker="osv^"[k], label=label)
        _finish(plot, axis, "Seconds to select and fit", "D1")
    figure.axes[0].legend()
    figure.savefig(path, dpi=80)


def _finish(plot, axis, quantity, title):
    scale = "linear" if axis.startswith("S2") else "log"
    plot.set(xlabel=axis, ylabel=quantity, title=title, xscale=scale, yscale="log")
    plot.tick_params("x", which="minor", labelbottom=False)
    plot.grid(alpha=0.3)


def table_2():
    rows = []
    for k, (title, file) in enumerate(SCENES.items()):
        scene = levar.read(DATA / "scenes" / file)
        for name, (options, published) in DETECTORS.items():
            detect = partial(levar.detect, scene, **options)
            start = time.perf_counter()
            score = detect().score
            seconds = time.perf_counter() - start if name == "LARTVAD" else best_time(detect, 0.1)
            framed = np.pad(score[2:-2, 2:-2], 2, constant_values=score.min())
            whole, blanked = (f"{levar.roc(each, scene.truth).auc:.4f}" for each in (score, framed))
            blanked = blanked if name.startswith("LEV") else ""
            rows.append([title, name, f"{published[k]:.3f}", blanked, whole, spoken(seconds)])
    header = ["Scene", "Method", "Paper's AUC", "Ours, border blanked", "Ours, all pixels", "Time"]
    return markdown_table(header, rows)


def series_of_order(order, length, rng):
    """Drawn by its partial autocorrelations, so it is stationary and its last lag counts."""
    pacf = rng.uniform(0.1, 0.3, order) * rng.choice([-1, 1], order)
    coefficients = levinson_durbin_pacf(np.append(1, pacf))[0]
    return levar.simulate(length, coefficients=coefficients, sigma=1, rng=rng).data


def slides(images, quick):
    length, repeats = (200_000, 3) if quick else (2_000_000, 10)
    experiments = {
        "AR(20)": (partial(series_of_order, 20, length), 100),
        "AR(100)": (partial(series_of_order, 100, length), 120),
    }
    if (ecg := DATA / "series" / "mitdb-100-mlii.npy").exists():
        experiments["ECG"] = (lambda rng: np.load(ecg), 100)
    rows = []
    for name, (make, highest) in experiments.items():
        orders = []
        for seed in reversed(range(repeats)):  # so that the one that is drawn has seed 0
            rng = np.random.default_rng(seed)
            series = make(rng)
            start = time.perf_counter()
            found = levar.lsar(series, highest, rng=rng)
            seconds = time.perf_counter() - start
            orders.insert(0, found.order)
        draw_lsar(images / f"lsar-{''.join(filter(str.isalnum, name)).lower()}.png", name, found)
        exact_seconds = best_time(partial(levar.select_order, series, highest), 0.1)
        by_seed = ", ".join(map(str, orders)) if len(set(orders)) > 1 else f"always {orders[0]}"
        rows.append(
            [
                *(name, f"{len(series):,}", f"{found.sample_size:,}", by_seed),
                *(str(found.exact.order), f"{found.residual_ratio.max():.4f}"),
                *(spoken(seconds), spoken(exact_seconds)),
            ]
        )
    header = ["Series", "n", "s", "LSAR's order, by seed", "Exact PACF's order"]
    header += ["Worst residual ratio", "`lsar`", "`select_order`"]
    return markdown_table(header, rows)


def draw_lsar(path, name, found):
    figure = Figure(figsize=(14, 3.3), layout="constrained")
    exact, sampled, error, ratio = figure.subplots(1, 4)
    sampled.sharey(exact)
    draw_pacf(exact, found.exact, f"{name}, exact")
    draw_pacf(sampled, found, "LSAR")
    lags = np.arange(1, len(found.pacf))
    error.plot(lags, found.coefficient_error[1:])
    error.set(title="Relative error of the coefficients", xlabel="Order")
    ratio.plot(lags, found.residual_ratio[1:])
    ratio.set(title="Ratio of residual norms", xlabel="Order")
    ratio.ticklabel_format(useOffset=False)
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="smaller data and fewer repeats")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="where to write")
    options = parser.parse_args()
    images, page = options.docs / "images", options.docs / "reproduction.md"
    images.mkdir(parents=True, exist_ok=True)
    if not page.exists():
        shutil.copy(ROOT / "docs" / page.name, page)

    def report(marker, text):
        print(text, end="\n\n", flush=True)
        rewrite(page, marker, text)

    report("errors", figure_3(images / "paper-figure-3.png", options.quick))
    figure_4(images / "paper-figure-4.png", options.quick)
    report("slides", slides(images, options.quick))
    if all((DATA / "scenes" / file).exists() for file in SCENES.values()):
        report("table-2", table_2())
    else:
        print(f"Table 2 is skipped: {DATA / 'scenes'} lacks {' or '.join(SCENES.values())}.")
    command = "python benchmarks/reproduce.py" + " --quick" * options.quick
    report("run", f"This page was made by `{command}` on {hardware()}.")


if __name__ == "__main__":
    main()
