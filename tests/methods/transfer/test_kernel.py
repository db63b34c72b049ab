from dataclasses import replace

import numpy as np
import pytest

from rxcore.geometry.grid import Grid
from rxcore.methods.transfer import kernel, posterior
from rxcore.methods.transfer.points import Points
from rxcore.runtime import memory

UNITS = dict(zip(kernel.TERMS, np.eye(len(kernel.TERMS)), strict=True))


@pytest.fixture(scope="module")
def points():
    """Two antennas on one mast, one on a mast 30 m from it, and one far away."""
    rng, antenna = np.random.default_rng(0), np.repeat(np.arange(4), 40)
    masts = np.array([[0, 0, 30], [0, 0, 30], [0, 30, 30], [900, 0, 10.0]]) + np.array(
        [5e5, 5e6, 0]
    )
    x, y = rng.normal([[5e5], [5e6]], 150, (2, 160))
    features = rng.normal(size=(160, len(kernel.TERM_OF_COLUMN))).astype(np.float32)
    return Points(x, y, antenna, masts[antenna], features, *np.ones((4, 160)), 0 * antenna)


def test_each_term_is_positive_semidefinite_and_has_the_stated_diagonal(points):
    for unit in UNITS.values():
        matrix = kernel.covariance(points, points, unit)
        values = np.linalg.eigvalsh(matrix.astype(float))
        assert values.min() >= -1e-4 * values.max()
        assert np.allclose(matrix.diagonal(), kernel.variance(points, unit), rtol=1e-3)


def test_the_compiled_kernel_matches_its_equations(points):
    places = points.x + 1j * points.y
    away = places - points.mast[:, 0] - 1j * points.mast[:, 1]
    apart_m, turn = abs(places[:, None] - places), np.angle(away[:, None] / away)
    chord_deg, decades = np.degrees(2 * np.sin(turn / 2)), np.log10(abs(away) + 15)
    along, own = decades[:, None] - decades, points.antenna[:, None] == points.antenna
    masts_m = np.linalg.norm(points.mast[:, None] - points.mast, axis=2)
    mast = np.exp(-masts_m / 40) * np.where(own, 1, 0.85)
    slope = points.features[:, kernel.COLUMN["slope"]]
    town_slope = points.features[:, kernel.COLUMN["town_slope"]]
    expected = {
        "town_16": np.exp(-apart_m / 16),
        "town_1024": np.exp(-apart_m / 1024),
        "arrival_64": np.exp(-apart_m / 64)
        * (0.75 * np.cos(turn / 2) ** 4 + np.cos(turn) ** 2 / 4),
        "mast_256": np.exp(-apart_m / 256) * mast,
        "ray": np.exp(-np.hypot(chord_deg / 3, along / 0.4)) * mast,
        "sector": np.exp(-np.hypot(chord_deg / 30, along)) * mast,
        "slope": np.outer(slope, slope) * own,
        "town_slope": np.outer(town_slope, town_slope),
    }
    for name, matrix in expected.items():
        np.testing.assert_allclose(
            kernel.covariance(points, points, UNITS[name]), matrix, atol=2e-4
        )


def test_the_mean_without_a_matrix_is_that_with_one(points):
    weights, variances = np.random.default_rng(1).normal(size=160), np.ones(len(UNITS))
    places = points[40:80]
    found = kernel.spatial_sum(points, weights, places, variances)
    found += places.features @ kernel.coefficients(points, weights, 1, variances)
    assert np.allclose(found, weights @ kernel.covariance(points, places, variances), atol=0.01)


def test_merging_keeps_every_reading_and_their_mean(points):
    own = replace(points, residual_db=points.features[:, 0].astype(float))[:40]
    merged = own.merged(10)
    assert 4 <= len(merged) <= 10 and merged.count.sum() == 40
    assert np.average(merged.residual_db, weights=merged.count) == pytest.approx(
        own.residual_db.mean()
    )


@pytest.mark.parametrize("count", [0, 40])
def test_the_joint_covariance_agrees_with_the_predictive_std(sector, count):
    predictor = sector.fit(sector.survey(count)) if count else sector.planned()
    x, y = sector.unseen.x[:200], sector.unseen.y[:200]
    std_db = np.sqrt(predictor.covariance(x, y).diagonal())
    assert np.allclose(std_db, predictor.at(x, y).std_db, rtol=0.1)


@pytest.fixture(scope="module")
def large(omni):
    return omni.fit(omni.survey(2000))


def test_a_map_of_a_large_log_agrees_with_its_points(large):
    nodes = Grid(120.0, 200.0, 4.0, 50, 50)
    links = large.encoder.links_at(*(axis.ravel() for axis in nodes.centres()))
    off_db = abs(np.subtract(large.field.at(links, nodes), large.field.at(links)))
    assert 0 < off_db[0].max() < 0.35 and off_db[1].mean() < 0.2


def test_the_sampled_variance_is_close_to_the_exact_one(omni, large, monkeypatch):
    links = large.encoder.links_at(omni.unseen.x * 2, omni.unseen.y * 2)
    sampled_db = large.field.at(links)[1]
    monkeypatch.setattr(posterior, "_SAMPLE_SIZE", 10_000)
    memory.clear()
    off_db = abs(sampled_db - large.field.at(links)[1])
    memory.clear()
    assert 0 < off_db.mean() < 0.2 and np.quantile(off_db, 0.95) < 0.5
