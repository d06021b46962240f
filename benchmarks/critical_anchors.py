"""Whether Relief gives the same leading signals with its default sample of anchors as with all rows.

python benchmarks/critical_anchors.py [--rows 50000 200000] [--runs 3] [--only TEXT]
"""

import argparse
import warnings

import numpy as np
from critical_accuracy import RISKS
from timing.generators import Plant

import tagsift
from tagsift.criticality.anchors import SamplingWarning

SIGNALS = 30


def table(mechanism, causes, share):
    """Correlated signals, half of them log-normal. The first few are the causes."""

    def make(rows, seed):
        rng = np.random.default_rng(seed)
        values = rng.normal(size=(rows, SIGNALS)) + 0.5 * rng.normal(size=(rows, 1))
        risk = RISKS[mechanism](values[:, :causes])
        risk = risk / risk.std() + 0.3 * rng.normal(size=rows)
        values[:, 1::2] = np.exp(0.5 * values[:, 1::2])
        return values, risk > np.quantile(risk, 1 - share), causes

    return make


def history(rows, seed):
    """One group of five ramps up before stops. The 20 rows before each count as failed."""
    plant = Plant(rows, SIGNALS, first_row=seed)
    frame = plant.frame()
    stops = frame["time"].search_sorted(plant.log()["start"]).to_numpy().astype(int)
    return frame.drop("time").to_numpy(), np.isin(np.arange(rows), stops[:, None] - np.arange(1, 21)), 5


PROBLEMS = {
    "4 causes add up, 1% fail": table("sum", 4, 0.01),
    "Any of 5 is enough, 5% fail": table("any", 5, 0.05),
    "3 out of band, 0.1% fail": table("band", 3, 0.001),
    "A product of 2, 1% fail": table("product", 2, 0.01),
    "A product of 2, half fail": table("product", 2, 0.5),
    "Time series, 5 ramp up before 60 stops": history,
}


def compare(values, failed, causes):
    fits = [tagsift.ReliefF(n_samples=count).fit(values, failed) for count in (None, "all")]
    sampled, every = (fit.top_features_ for fit in fits)
    gaps = abs(fits[0].feature_importances_ - fits[1].feature_importances_)
    return {
        "same": set(sampled[:causes]) == set(every[:causes]),
        "ordered": (sampled[:causes] == every[:causes]).all(),
        "kept": (fits[0].get_support() == fits[1].get_support()).all(),
        "gap": gaps.max() / fits[1].feature_importances_.max(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[50_000, 200_000])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="problems whose name holds this text")
    options = parser.parse_args()
    warnings.simplefilter("ignore", SamplingWarning)
    print("| Problem | Rows | Same leaders | In the same order | Same selection | Largest gap |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, make in PROBLEMS.items():
        for rows in options.rows if options.only in name else ():
            runs = [compare(*make(rows, seed)) for seed in range(options.runs)]
            counts = (
                f"{sum(run[key] for run in runs)} of {len(runs)}" for key in ("same", "ordered", "kept")
            )
            gap = max(run["gap"] for run in runs)
            print(f"| {name} | {rows:,} | {' | '.join(counts)} | {gap:.1%} |", flush=True)


if __name__ == "__main__":
    main()
