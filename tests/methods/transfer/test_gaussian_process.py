import numpy as np
import pytest

from rxcore.methods.transfer import gaussian_process as gp
from rxcore.methods.transfer import posterior_variance
from rxcore.methods.transfer.particles import DIMENSIONS, Particles
from rxcore.methods.transfer.priors import Priors


@pytest.fixture(scope="module")
def fitted(sector):
    predictor = sector.fit(sector.survey(40))
    return predictor.posterior, predictor.encoder.links_at(
        sector.unseen.x[:200], sector.unseen.y[:200]
    )


def test_kernel_terms_are_positive_semidefinite_and_match_the_prior_variance(fitted):
    posterior, links = fitted
    for term in gp.terms(links):
        values = np.linalg.eigvalsh(term.astype(float))
        assert values.min() > -1e-5 * values.max()
    matrix = gp.noisy_covariance(links, posterior.variances)
    assert np.allclose(matrix.diagonal(), gp.variance(links, posterior.variances), rtol=1e-4)


def test_the_joint_covariance_agrees_with_the_predictive_std(fitted):
    posterior, links = fitted
    assert np.allclose(
        np.sqrt(posterior.covariance(links).diagonal()), posterior.predict(links)[1], rtol=0.2
    )


def test_the_noise_floor_is_inverted_exactly_and_its_slope_is_its_derivative(omni):
    normals = np.random.default_rng(0).normal(size=(200, DIMENSIONS))
    particles, latent_dbm = (
        Particles(omni.mast, Priors(), -100, normals),
        np.linspace(-160, -40, 25),
    )
    reading_dbm, slope = particles.reading(latent_dbm)
    assert np.allclose(particles.latent(reading_dbm), latent_dbm, atol=0.01)
    assert np.allclose(
        (particles.reading(latent_dbm + 1e-4)[0] - reading_dbm) / 1e-4, slope, atol=1e-3
    )


def test_the_compiled_kernel_matches_its_equations(fitted):
    links = fitted[1]
    apart_m = np.hypot(links.x[:, None] - links.x, links.y[:, None] - links.y)
    turn = np.radians(links.bearing_deg[:, None] - links.bearing_deg)
    chord_deg, decades = np.degrees(2 * np.sin(turn / 2)), np.log10((links.range_m + 15) / 200)
    spread, along = np.outer(links.std_scale, links.std_scale), decades[:, None] - decades
    expected = [
        spread * np.exp(-apart_m / 15),
        spread * np.exp(-apart_m / 60),
        np.exp(-apart_m / 250),
        spread * np.exp(-np.hypot(chord_deg / 5, along / 0.5)),
        np.exp(-np.hypot(chord_deg / 30, along)),
        links.modes_db @ links.modes_db.T,
        np.outer(links.excess_db + 20, links.excess_db + 20),
        np.outer(decades, decades),
    ]
    np.testing.assert_allclose(gp.terms(links), expected, rtol=1e-4, atol=1e-4)


def test_gauss_hermite_moments_match_monte_carlo(omni):
    rng = np.random.default_rng(0)
    particles = Particles(omni.mast, Priors(), -100, rng.normal(size=(32, DIMENSIONS)))
    latent_dbm = (rng.normal(0, 3, (32, 1)) + np.arange(-130, -50, 10)).astype(np.float32)
    mean_dbm, std_db, _ = particles.reading_moments(latent_dbm, np.full(8, 4, np.float32))
    draws = latent_dbm + 4 * particles.scale * rng.normal(size=(5000, 32, 8))
    readings = particles.reading(draws)[0].reshape(-1, 8)
    np.testing.assert_allclose([mean_dbm, std_db], [readings.mean(0), readings.std(0)], atol=0.1)


def test_the_subsampled_posterior_variance_is_close_to_the_exact_one(omni, monkeypatch):
    predictor = omni.fit(omni.survey(2000))
    links = predictor.encoder.links_at(omni.unseen.x * 2, omni.unseen.y * 2)
    sampled = predictor.posterior.predict(links)
    monkeypatch.setattr(posterior_variance, "_SAMPLE_SIZE", 10_000)
    off_db = sampled - predictor.posterior.predict(links)
    assert abs(off_db[0]).max() < 0.05
    assert 0 < abs(off_db[1]).mean() < 0.1 and abs(off_db[1]).max() < 0.3
