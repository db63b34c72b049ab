import numpy as np
import pytest

from rxcore.methods.transfer import process
from rxcore.methods.transfer.hypotheses import DIMENSIONS, Hypotheses
from rxcore.methods.transfer.priors import Priors


@pytest.fixture(scope="module")
def fitted(sector):
    predictor = sector.fit(sector.survey(40))
    return predictor.posterior, predictor.view.links_at(
        sector.unseen.x[:200], sector.unseen.y[:200]
    )


def test_every_term_is_a_covariance_whose_diagonal_is_the_variance(fitted):
    posterior, links = fitted
    for term in process.terms(links):
        values = np.linalg.eigvalsh(term.astype(float))
        assert values.min() > -1e-5 * values.max()
    matrix = process.of_readings(links, posterior.variances)
    assert np.allclose(matrix.diagonal(), process.variance(links, posterior.variances), rtol=1e-4)


def test_the_joint_covariance_agrees_with_the_stated_deviation(fitted):
    posterior, links = fitted
    assert np.allclose(
        np.sqrt(posterior.covariance(links).diagonal()), posterior.predict(links)[1], rtol=0.2
    )


def test_the_noise_floor_is_inverted_exactly_and_its_slope_is_its_derivative(omni):
    normals = np.random.default_rng(0).normal(size=(200, DIMENSIONS))
    hypotheses, latent_dbm = (
        Hypotheses(omni.mast, Priors(), -100, normals),
        np.linspace(-160, -40, 25),
    )
    reading_dbm, slope = hypotheses.reading(latent_dbm)
    assert np.allclose(hypotheses.latent(reading_dbm), latent_dbm, atol=0.01)
    assert np.allclose(
        (hypotheses.reading(latent_dbm + 1e-4)[0] - reading_dbm) / 1e-4, slope, atol=1e-3
    )
