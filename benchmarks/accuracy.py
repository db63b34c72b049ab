"""Print the tables of docs/accuracy.md.

    python benchmarks/accuracy.py ../shared [priors] [errors] [ablation] [suggest]

The folder holds `sites/` and the judges in `tools/`. `priors` estimates the kernel's prior medians
with each site left out, and keeps them in accuracy_priors.json. The other tables take from there,
and from calibration.json, the values that were chosen without the site that they score.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from accuracy_cases import Split, Survey, places_of
from calibration import TESTED_ONLY

from rxcore.methods.evaluation import Z_90
from rxcore.methods.transfer import learning, log_model, variances
from rxcore.methods.transfer.field import Field
from rxcore.methods.transfer.priors import Priors, Terms
from rxcore.planning.suggest import best_points
from rxcore.runtime import events
from rxcore.runtime.threads import single_threaded_libraries

PRIORS = Path(__file__).with_name("accuracy_priors.json")
UNMEASURED = "planned", "none"
# The search for priors starts from 2 dB for each term. The modes are already in dB.
START = Terms(*[2.0] * len(Terms._fields))._replace(town_modes=0.5, offset=5.0)
ROUNDS, READINGS = 3, 480


def left_out(site: str) -> Terms:
    chosen = json.loads(PRIORS.read_text())
    return Terms(**chosen.get(site, chosen["shipped"]))


def choose_priors(surveys: Sequence[Survey]) -> None:
    """Empirical Bayes: a term's median is the geometric mean of its estimates at the sites."""

    def log_stds(survey: Survey, terms: Terms) -> np.ndarray:
        cells = pd.concat(own.head(READINGS // len(survey.cells)) for own in survey.cells.values())
        with patch.object(variances, "_MEAN_OVER_MODE", 0):
            return np.log(survey.fit(cells, Priors(terms=terms)).variances[: len(terms)]) / 2

    chosen, fitted = {}, [each for each in surveys if each.name not in TESTED_ONLY]
    for name in (*(each.name for each in fitted), "shipped"):
        terms = START
        for _ in range(ROUNDS):
            logs = [log_stds(each, terms) for each in fitted if each.name != name]
            terms = Terms(*np.exp(np.mean(logs, axis=0)).round(1).tolist())
        chosen[name] = terms._asdict()
    lines = (f' "{site}": {json.dumps(values)}' for site, values in chosen.items())
    PRIORS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(chosen["shipped"])


def scores(
    splits: dict[Survey, list[Split]], change: Callable[[Terms], Terms] = lambda each: each
) -> Any:
    """Return the mean errors and the share in the 90 % band, by case and site, as the judges do."""
    rows = []
    for survey, own in splits.items():
        priors = Priors(terms=change(left_out(survey.name)))
        for case, train, test in own:
            network, size = survey.fit(train, priors), np.std if case in UNMEASURED else rms
            for _, cells in test.groupby("tx_id"):
                rx_dbm, std_db = survey.predict(network, cells, case not in UNMEASURED)
                ours, theirs = rx_dbm - cells.rx_dbm, cells.baseline - cells.rx_dbm
                inside = np.mean(abs(ours) <= Z_90 * std_db)
                rows.append((case, survey.name, size(ours), size(theirs), inside, abs(ours.mean())))
    table = pd.DataFrame(
        rows, columns=["case", "site", "rms_db", "baseline_db", "inside", "bias_db"]
    )
    return table.groupby(["case", "site"]).mean()


def shares(table: pd.DataFrame) -> pd.Series:
    means = table.groupby("case").mean()
    return means.rms_db / means.baseline_db


def errors(splits: dict[Survey, list[Split]]) -> None:
    table = scores(splits)
    by_site = (table.rms_db / table.baseline_db).unstack().assign(all=shares(table))
    print(by_site.round(3).to_string(), "\n")
    for name in ("rms_db", "inside", "bias_db"):
        by_site = table[name].unstack()
        print(name, by_site.assign(all=by_site.mean(axis=1)).round(2).to_string(), "\n")


def ablation(splits: dict[Survey, list[Split]]) -> None:
    def without(*prefixes: str) -> Callable[[Terms], Terms]:
        names = [name for name in Terms._fields if name.startswith(prefixes)]
        return lambda terms: terms._replace(**dict.fromkeys(names, 0.01))

    def unshared(terms: Terms) -> Terms:
        """Give each mast, and each antenna, the variance that the town had."""
        own = {
            f"mast_{length}": np.linalg.norm(
                [getattr(terms, f"{kind}_{length}") for kind in ("town", "arrival", "mast")]
            )
            for length in (16, 64, 256)
        }
        own["slope"] = np.hypot(terms.slope, terms.town_slope)
        return without("town", "arrival")(terms)._replace(**own)

    found = {"transfer": scores(splits), "nothing shared": scores(splits, unshared)}
    found["no fine-tuning"] = scores(splits, without("town_modes", "town_clutter"))
    never_found = patch.object(log_model, "_MIN_EVIDENCE", np.inf)
    with never_found, patch.object(learning, "bounds_by_cell", lambda *_: {}):
        found["no limits"] = scores(splits)
    print(
        pd.DataFrame({name: shares(table) for name, table in found.items()}).T.round(3).to_string()
    )


def suggestions(surveys: Sequence[Survey], draws: int = 3) -> None:
    """Add 20 suggested or 20 random readings to 20 random ones. Suggesting sees no test value."""
    rows = []
    for survey in surveys:
        priors = Priors(terms=left_out(survey.name))
        for (tx_id, own), draw in (
            (each, n) for each in survey.cells.items() for n in range(draws)
        ):
            own, mast = own.sample(frac=1, random_state=draw), survey.masts[tx_id]
            start, test, pool = own[:20], own[20 : len(own) // 3], own[len(own) // 3 :][:500]
            field = Field(survey.fit(start, priors), mast, 0.0)
            first: Any = SimpleNamespace(covariance=partial(_covariance, survey, field))
            chosen = pool.iloc[best_points([first], places_of(pool), places_of(pool), 20)[0]]
            added = {
                "none": pool[:0],
                "20 random": pool[:20],
                "20 suggested": chosen,
                "40 random": pool[:40],
            }
            fits = {
                name: survey.fit(pd.concat([start, more]), priors) for name, more in added.items()
            }
            found = {
                name: rms(survey.predict(each, test)[0] - test.rx_dbm)
                for name, each in fits.items()
            }
            rows.append(found | {"site": survey.name})
    print(pd.DataFrame(rows).groupby("site").mean().round(2), "\n")


def _covariance(survey: Survey, field: Field, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return field.covariance(survey.links_at(field.transmitter, x, y))


def rms(errors_db: Any) -> float:
    return float(np.sqrt(np.mean(np.square(errors_db))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=Path)
    parser.add_argument("tables", nargs="+", choices=["priors", "errors", "ablation", "suggest"])
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    surveys = [Survey(folder) for folder in sorted((args.shared / "sites").iterdir())]
    with single_threaded_libraries():
        if "priors" in args.tables:
            choose_priors(surveys)
        if "suggest" in args.tables:
            suggestions(surveys)
        splits = {survey: list(survey.splits(args.seed)) for survey in surveys}
        for table in (errors, ablation):
            if table.__name__ in args.tables:
                table(splits)


if __name__ == "__main__":
    with events.listening(lambda _: None):
        main()
