"""Score every method on measured sites, and print the table of docs/methods.md.

    python benchmarks/methods.py ../shared [--method transfer]...

The folder holds `sites/` and `tools/judge_accuracy.py`, which does the scoring. Scores are kept in
methods.csv beside this script, so a run replaces only the methods that it names.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import runpy
from pathlib import Path

import pandas as pd

from rxcore.methods import registry
from rxcore.runtime import events

SCORES = Path(__file__).with_suffix(".csv")
METHODS = [*registry.SUMMARIES, "log_distance+kriging"]
SITES = "dortmund", "duke", "utah"  # Those whose buildings cover their readings.
SLOW = {"paper", "scratch"}
# Every method takes the short run, so the slow ones can be compared with the rest.
RUNS = {"full": {"draws": 4, "transmitters": 100}, "short": {"draws": 1, "transmitters": 2}}
CASES = ["scattered-20", "scattered-80", "gap-80", "beyond-80"]


def judge(shared: Path, method: str, short: bool) -> pd.DataFrame:
    """Return the method's mean RMS error per run, site and case."""
    judge_site = runpy.run_path(str(shared / "tools" / "judge_accuracy.py"))["judge_site"]
    with events.listening(lambda _: None), contextlib.redirect_stdout(io.StringIO()):
        rows = [
            row | {"method": method, "run": run}
            for run in (["short"] if short or method in SLOW else RUNS)
            for site in (shared / "sites" / name for name in SITES)
            for row in judge_site(site, argparse.Namespace(method=method, seed=0, **RUNS[run]))
        ]
    means = pd.DataFrame(rows).groupby(["method", "run", "site", "case"]).rxcore.mean()
    return means.round(2).rename("rmse_db").reset_index()


def markdown(scores: pd.DataFrame) -> str:
    """Return mean errors by case and by site, best first, with the lowest of each in bold."""
    full, short = (scores[scores.run == run] for run in RUNS)
    columns = [
        full.pivot_table("rmse_db", "method", "case").reindex(columns=CASES),
        full.pivot_table("rmse_db", "method", "site").rename(columns=str.title),
        full.groupby("method").rmse_db.mean().rename("All"),
        short.groupby("method").rmse_db.mean().rename("Short run"),
    ]
    table = pd.concat(columns, axis=1).sort_values(["All", "Short run"]).round(1)
    lines = [["Method", *table.columns], ["---", *["--:"] * table.shape[1]]]
    for method, row in table.iterrows():
        cells = [
            "" if pd.isna(value) else f"**{value:.1f}**" if value == least else f"{value:.1f}"
            for value, least in zip(row, table.min(), strict=True)
        ]
        lines.append([f"`{method}`", *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=Path)
    parser.add_argument("--method", action="append", help="repeatable; by default all")
    parser.add_argument("--short", action="store_true", help="make only the short run")
    args = parser.parse_args()
    for method in args.method or METHODS:
        print(f"Scoring {method}", flush=True)
        scores = judge(args.shared, method, args.short)
        if SCORES.exists():
            scores = pd.concat([pd.read_csv(SCORES).query("method != @method"), scores])
        scores.sort_values(list(scores.columns)).to_csv(SCORES, index=False)
    print(markdown(scores))


if __name__ == "__main__":
    main()
