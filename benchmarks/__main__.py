"""Runs the benchmarks that are named. `all` takes about four hours."""

import argparse
import os
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks import (
    analyses,
    appending,
    association,
    changes,
    directed_association,
    events,
    findings,
    forecasts,
    groups,
    in_memory,
    large_sparse,
    likelihoods,
    link_accuracy,
    links,
    long_lived,
    many_workers,
    out_of_core,
    peers,
    prediction,
    real_traits,
    start_up,
)
from benchmarks.measure import Setup

BENCHMARKS = {
    function.__name__.replace("_", "-"): function
    for function in (
        peers.planted,
        peers.real,
        peers.agreement,
        in_memory.one_pass,
        in_memory.tiny,
        in_memory.scaling,
        in_memory.folds,
        out_of_core.out_of_core,
        appending.append,
        events.events,
        large_sparse.sparse,
        large_sparse.large_passes,
        large_sparse.large_dense,
        large_sparse.beyond_one_worker,
        links.sgd_speed,
        links.worker_use,
        links.nmf_scoring,
        link_accuracy.real_links,
        link_accuracy.default_links,
        link_accuracy.link_chance,
        link_accuracy.block_links,
        link_accuracy.kinships,
        forecasts.forecasts,
        link_accuracy.counts_memory,
        likelihoods.planted_losses,
        start_up.start_up,
        long_lived.long_lived,
        many_workers.traffic,
        many_workers.subspace_traffic,
        many_workers.driver,
        analyses.analysis_speed,
        analyses.analysis_workers,
        analyses.drivers_memory,
        analyses.large_screen,
        association.power,
        association.nbs_power,
        association.nbs_speed,
        association.corpus_callosum,
        association.large_cohort,
        directed_association.directed_nulls,
        directed_association.directed_power,
        changes.steady_series,
        changes.change_points,
        changes.intervals,
        changes.real_series,
        changes.anomalies,
        changes.long_series,
        groups.real_communities,
        groups.planted_communities,
        groups.large_communities,
        groups.graph_clusters,
        findings.half_of_the_vertices,
        findings.group_by_visit,
        findings.series_power,
        findings.coverage,
        findings.effect_sizes,
        real_traits.real_power,
        real_traits.real_nbs_power,
        real_traits.real_places,
        real_traits.scan_lengths,
        real_traits.screen_levels,
        real_traits.real_prediction,
        real_traits.real_loadings,
        real_traits.tangent_prediction,
        prediction.sex,
        prediction.solvers,
    )
}
_NEED_DATA = ("real", "start-up", "power", "nbs-power", "nbs-speed", "corpus-callosum", "sex")
_NEED_DATA += ("anomalies", "real-links", "kinships", "forecasts", "counts-memory")
_NEED_DATA += ("half-of-the-vertices", "group-by-visit", "effect-sizes", "scan-lengths")
_NEED_DATA += ("real-power", "real-nbs-power", "real-places", "real-prediction", "real-loadings")
_NEED_DATA += ("tangent-prediction", "real-series", "real-communities", "graph-clusters")
_NEED_DATA += ("default-links", "analysis-speed", "analysis-workers", "screen-levels")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="+", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--graspologic", metavar="PYTHON", help="a Python that has graspologic")
    parser.add_argument("--pykeen", metavar="PYTHON", help="a Python that has PyKEEN")
    parser.add_argument("--scratch", metavar="FOLDER", help="for up to 9 GB of temporary files")
    options = parser.parse_args()
    names = list(BENCHMARKS) if options.names == ["all"] else options.names
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark named {unknown[0]}")
    data = Path(os.environ.get("JOINTEMBED_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not options.graspologic:
        print("graspologic is left out. To include it, give --graspologic.")
    for name in names:
        print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
        if name in _NEED_DATA and not data.is_dir():
            print(f"Skipped: no real data at {data}. Set JOINTEMBED_DATA.")
            continue
        with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
            setup = Setup(data, Path(folder), options.graspologic, options.pykeen)
            if rows := list(BENCHMARKS[name](setup)):
                print(
                    pd.DataFrame(rows).to_string(
                        index=False, na_rep="", float_format="{:.5g}".format
                    )
                )


if __name__ == "__main__":
    main()
