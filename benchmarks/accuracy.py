"""Print the tables of docs/accuracy.md.

    python benchmarks/accuracy.py ../shared [priors] [ablation] [masts] [suggest]

The folder holds `sites/` and `tools/judge_accuracy.py`. `priors` chooses priors with each site left
out and keeps them in accuracy_priors.json, from which the other tables take them.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from accuracy_cases import SITES, Log, Split, load_judge, real_logs, rms, splits, synthetic_logs
from safetensors.torch import save_file

from rxcore.learning.features import SCALE_DB, Site
from rxcore.learning.network import Network, load_network
from rxcore.methods.protocol import Task
from rxcore.methods.transfer import fit
from rxcore.methods.transfer.link_features import LinkFeatures
from rxcore.methods.transfer.posterior import fit_posterior
from rxcore.methods.transfer.priors import NormalPrior, Priors
from rxcore.methods.transfer.site_encoder import SiteEncoder
from rxcore.methods.transfer.training_set import TrainingSet
from rxcore.planning.suggest import best_points
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.runtime import events

CHOSEN = Path(__file__).with_name("accuracy_priors.json")
# No licence allows fitting to Dortmund, so it is used only for testing.
FITTED_SITES = ("duke", "utah")
# Each prior that may be chosen on readings. The first value was assumed before any were seen.
CHOICES: dict[str, list[Any]] = {
    "excess_trust": [1.0, 0.85, 0.7],
    "back_loss_db": [(25, 0.3), (30, 0.3), (36, 0.3)],
    "vertical_beamwidth_deg": [(15, 0.7), (25, 0.7)],
    "vertical_loss_db": [(10, 0.6), (16, 0.6)],
    "unstated_sector_chance": [0.5, 0.25],
    "floor_chance": [0.6, 0.9],
    "scale": [(1.0, 0.6), (1.5, 0.6)],
}
# A value replaces the first only if it lowers the share of kriging's error by more than this.
MIN_IMPROVEMENT = 0.001
Predict = Callable[[Split, Priors], Any]


def priors_of(values: dict[str, Any]) -> Priors:
    return Priors(
        **{
            name: value if np.isscalar(value) else NormalPrior(*value)
            for name, value in values.items()
        }
    )


@cache
def left_out_priors(site: str) -> Priors:
    chosen = json.loads(CHOSEN.read_text())
    return priors_of(chosen.get(site, chosen["shipped"]))


@cache
def network_links(log: Log) -> LinkFeatures:
    encoder = SiteEncoder(
        Site(log.environment, log.transmitter, TraceSettings()), load_network(), "cpu"
    )
    return encoder.links_at(log.readings.x, log.readings.y)


def without_network(log: Log, excess_db: np.ndarray) -> LinkFeatures:
    links, one = network_links(log), np.ones(len(excess_db), np.float32)
    plain = {
        "modes_db": 0 * links.modes_db,
        "std_scale": one,
        "concentration": one,
        "departure_deg": links.bearing_deg,
    }
    return replace(links, excess_db=excess_db.astype(np.float32), **plain)


@cache
def simulation_links(log: Log) -> LinkFeatures:
    """The raw simulation at half its depth, which suits readings far better than all of it."""
    site = Site(log.environment, log.transmitter, TraceSettings())
    return without_network(log, SCALE_DB * site.local_at(log.readings.x, log.readings.y)[4] / 2)


@cache
def distance_links(log: Log) -> LinkFeatures:
    """A path-loss exponent of about 3.2."""
    return without_network(log, -12 * np.log10(network_links(log).range_m + 30))


def gaussian_process_on(links_of: Callable[[Log], LinkFeatures], **changes: float) -> Predict:
    """Return the Gaussian process alone, with no change to the network."""

    def predict(split: Split, priors: Priors) -> Any:
        links, rows = links_of(split.log), split.train
        training = TrainingSet(
            links[rows], split.log.readings.rx_dbm[rows], 0 * rows + 1, 0 * rows, rows
        )
        rng = np.random.default_rng(0)
        return fit_posterior(
            split.log.transmitter, priors._replace(**changes), training, rng
        ).predict(links[split.test])[:2]

    return predict


def method(**settings: Any) -> Predict:
    def predict(split: Split, priors: Priors) -> Any:
        (predictor,) = fit(split.log.task(split.train, **settings), priors).values()
        return predictor.at(split.log.readings.x[split.test], split.log.readings.y[split.test])

    return predict


def scores(cases: list[Split], predict: Predict, priors: Priors | None = None) -> pd.DataFrame:
    """Return mean errors and coverage by site and case."""
    rows = []
    for split in cases:
        rx_dbm, std_db = predict(split, priors or left_out_priors(split.log.site))
        error_db = rx_dbm - split.log.readings.rx_dbm[split.test]
        inside = np.mean(abs(error_db) <= 1.645 * std_db)
        rows.append((split.log.site, split.case, rms(error_db), split.kriging_db, inside))
    table = pd.DataFrame(rows, columns=["site", "case", "rmse_db", "kriging_db", "inside"])
    return table.groupby(["site", "case"], sort=False).mean()


def share(table: pd.DataFrame, by: str) -> pd.Series:
    means = table.groupby(by, sort=False).mean()
    return means.rmse_db / means.kriging_db


def choose_priors(cases: list[Split]) -> None:
    """Change one prior at a time, and keep the best value of each on the training sites."""
    first = {name: values[0] for name, values in CHOICES.items()}

    def shares(values: dict[str, Any]) -> pd.Series:
        found = share(scores(cases, gaussian_process_on(network_links), priors_of(values)), "site")
        return found.groupby(lambda site: site.split(",")[0]).mean()

    base = shares(first)
    gains = {
        name: [base - shares(first | {name: value}) - MIN_IMPROVEMENT for value in values[1:]]
        for name, values in CHOICES.items()
    }
    chosen = {}
    for left_out in (*FITTED_SITES, "shipped"):
        seen = base.index.drop(left_out, errors="ignore")
        best = {
            name: np.argmax([0, *(gain[seen].mean() for gain in gains[name])]) for name in CHOICES
        }
        chosen[left_out] = {name: CHOICES[name][index] for name, index in best.items()}
    CHOSEN.write_text(
        "{\n"
        + ",\n".join(f' "{site}": {json.dumps(values)}' for site, values in chosen.items())
        + "\n}\n"
    )
    print(CHOSEN.read_text())


def ablation(real: list[Split], synthetic: list[Split]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        torch.manual_seed(0)
        untrained = Path(scratch) / "untrained.safetensors"
        save_file(Network().state_dict(), untrained)
        no_residual = dict.fromkeys(["near_db", "middle_db", "far_db", "ray_db", "sector_db"], 1e-3)
        variants = {
            "transfer": method(),
            "no augmentation": method(augmentation=1),
            "no fine-tuning of the network": gaussian_process_on(network_links),
            "no pre-training (random weights)": method(options={"weights": untrained}),
            "no network (simulation at half depth)": gaussian_process_on(simulation_links),
            "no simulation (distance alone)": gaussian_process_on(distance_links),
            "no spatial residual": gaussian_process_on(network_links, fading_db=5.0, **no_residual),
        }
        tables = {name: scores(real + synthetic, predict) for name, predict in variants.items()}
    print(tables["transfer"].assign(share=lambda t: t.rmse_db / t.kriging_db).round(2), "\n")
    measured = list(dict.fromkeys(split.log.site for split in real))
    rows = {
        name: pd.concat([share(table.loc[measured], "case"), share(table, "site")])
        for name, table in tables.items()
    }
    print(pd.DataFrame(rows).T.round(3).to_string(), "\n")


def many_readings(logs: list[Log], draws: int = 2) -> None:
    """Score what acts only on larger logs: gradient steps, and their augmentation."""
    cases = []
    for log in logs:
        for draw in range(draws):
            order = np.random.default_rng(draw).permutation(len(log.readings))
            train, test = np.split(order, [min(400, len(order) * 2 // 3)])
            cases.append(Split(log, "", train, test, np.nan))
    variants = {"transfer": method(), "no augmentation": method(augmentation=1)}
    variants["no fine-tuning of the network"] = gaussian_process_on(network_links)
    errors = {name: scores(cases, predict).rmse_db for name, predict in variants.items()}
    print(pd.DataFrame(errors).round(2).to_string(), "\n")


def leave_one_mast_out(logs: list[Log]) -> None:
    """Predict each transmitter from 80 readings of each of the others, and from none."""
    rows = []
    for log in logs:
        mast, readings, priors = log.transmitter, log.readings, left_out_priors(log.site)
        others = [other for other in logs if other.site == log.site and other is not log]
        elsewhere = [
            o for o in others if np.hypot(o.transmitter.x - mast.x, o.transmitter.y - mast.y) > 15
        ]
        for name, neighbours in {
            "none": [],
            "other masts": elsewhere,
            "all others": others,
        }.items():
            masts = (mast, *(neighbour.transmitter for neighbour in neighbours))
            shown = {
                neighbour.transmitter.tx_id: neighbour.readings[:80] for neighbour in neighbours
            }
            rx_dbm, std_db = fit(Task(log.environment, masts, shown), priors)[mast.tx_id].at(
                readings.x, readings.y
            )
            error_db = rx_dbm - readings.rx_dbm
            rows.append(
                (
                    log.site,
                    name,
                    rms(error_db),
                    error_db.std(),
                    np.mean(abs(error_db) <= 1.645 * std_db),
                )
            )
    table = pd.DataFrame(rows, columns=["site", "readings of", "rmse_db", "offset aside", "inside"])
    print(table.groupby(["site", "readings of"], sort=False).mean().round(2), "\n")


def suggestions(logs: list[Log], draws: int = 6) -> None:
    """Add 20 suggested or 20 random readings to 20 random ones. Suggesting sees no test value."""
    rows = []
    for log in logs:
        readings, priors = log.readings, left_out_priors(log.site)
        for draw in range(draws):
            order = np.random.default_rng(draw).permutation(len(readings))
            start, test, pool = (
                order[:20],
                order[20 : len(order) // 3],
                order[len(order) // 3 :][:1000],
            )
            points = np.array([readings.x, readings.y])
            first = list(fit(log.task(start), priors).values())
            chosen = pool[best_points(first, points[:, pool], points[:, pool], 20)[0]]
            row: dict[str, Any] = {"site": log.site}
            for name, added in {
                "20": pool[:0],
                "+20 random": pool[:20],
                "+20 suggested": chosen,
                "+40 random": pool[:40],
            }.items():
                rx_dbm, _ = method()(Split(log, name, np.r_[start, added], test, np.nan), priors)
                row[name] = rms(rx_dbm - readings.rx_dbm[test])
            rows.append(row)
    print(pd.DataFrame(rows).groupby("site").mean().round(2), "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=Path)
    parser.add_argument("tables", nargs="+", choices=["priors", "ablation", "masts", "suggest"])
    args = parser.parse_args()
    judge = load_judge(args.shared)
    logs = [log for site in SITES for log in real_logs(judge, args.shared / "sites" / site)]

    def cases(of: Any, seed: int, draws: int) -> list[Split]:
        return [split for log in of for split in splits(judge, log, seed, draws)]

    # Priors are chosen on other draws, and other synthetic towns, than those that are reported.
    if "priors" in args.tables:
        fitted = [log for log in logs if log.site in FITTED_SITES]
        choose_priors(cases(fitted, 7, 4) + cases(synthetic_logs(7), 7, 2))
    if "ablation" in args.tables:
        synthetic = list(synthetic_logs(0))
        ablation(cases(logs, 0, 4), cases(synthetic, 0, 2))
        many_readings(logs + synthetic)
    if "masts" in args.tables:
        leave_one_mast_out(logs)
    if "suggest" in args.tables:
        suggestions(logs)


if __name__ == "__main__":
    with events.listening(lambda _: None):
        main()
