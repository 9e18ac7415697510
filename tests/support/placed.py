"""Simulated samples with a place and tracers, and a model of them."""

import os
from random import Random
from unittest.mock import patch

from filelock import FileLock

from minewater.core.samples import Sample
from minewater.demo import simulator
from minewater.models.source.fitting import candidates, mixtures, train

DEEP, SHALLOW = ({"depth_m": depth, "x_m": 500, "y_m": 500} for depth in (800, 500))
# Each source's water, depth in m, and strontium in mg/L. Their temperatures are the same.
BEDS = {
    "goaf": ("goaf", 200, 1.5),
    "shallow_limestone": ("limestone", 500, 0.5),
    "deep_limestone": ("limestone", 800, 4.0),
}


def placed_samples(count=30, seed=0):
    random, samples = Random(seed), []
    for source, (kind, depth_m, strontium) in [*BEDS.items()] * count:
        values = simulator.water({kind: 1}, random, 0.25) | {
            "depth_m": random.gauss(depth_m, 50),
            "x_m": random.uniform(0, 1000),
            "y_m": random.uniform(0, 1000),
            "Sr": strontium * random.lognormvariate(0, 0.7),
            "water_temp_c": random.gauss(18, 2),
        }
        samples.append(Sample(f"{seed}-{len(samples)}", values, source))
    return samples


def half_and_half(goaf=0.41):
    """Goaf water by its chemistry, but not surely."""
    return simulator.water({"goaf": goaf, "limestone": 1 - goaf}, Random(0), 0)


def placed_model(tmp_path_factory):
    """Its folder. It is trained once, with only the quickest classifiers."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "placed"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "report.html").exists():
            with (
                patch.dict(candidates.PAPERS, clear=True),
                patch.object(mixtures, "MIXTURES", 2000),
            ):
                trained = train.train_source(placed_samples())
            trained.model.save(folder)
            (folder / "report.html").write_text(trained.report(), "utf-8")
    return folder
