"""Options as programs give them: whole numbers as floats, False for none, and misspelt."""

import numpy as np
import pytest

import rxcore
from rxcore.propagation.long_range import MODELS
from rxcore.runtime.options import METHODS, OPTIONS, typed_options
from tests import town

SCENE = rxcore.Scene.from_files(town.buildings())
SITES, WALK = town.transmitters().head(1), town.measurements().head(30)


def simulate(**options):
    return rxcore.simulate(SCENE, SITES, town.BOUNDS, resolution_m=8, **options)


def test_only_an_accepted_whole_number_becomes_an_int():
    ends = {key: float(each.maximum) for key, each in OPTIONS.items() if each.type == "integer"}
    assert {type(value) for value in typed_options(ends).values()} == {int}
    others = {"folds": 2.5, "count": "3", "range_m": 5.0, "foo": False}
    assert repr(typed_options(others)) == repr(others)


def test_a_map_takes_whole_floats_and_false_for_no_interiors():
    found = simulate(tile_cells=16.0, reflections=2.0, diffractions=3.0, indoor=False, mixed=1)
    np.testing.assert_array_equal(found.rx_dbm, simulate(tile_cells=16).rx_dbm)
    assert found.metadata["indoor"] is None


def test_a_fit_and_its_uses_take_whole_floats():
    model = rxcore.fit(SCENE, SITES, WALK, augmentation=3.0, seed=1.0, reflections=2.0)
    assert np.isfinite(model.predict(resolution_m=8, tile_cells=64.0, indoor=False).rx_dbm).any()
    assert len(rxcore.suggest(model, 3.0)) == 3
    compared = rxcore.evaluate(SCENE, SITES, WALK, "linear", folds=2.0, augmentation=3.0)
    assert compared.best == "linear"


@pytest.mark.parametrize("name", ["mixed", "scattering", "per_transmitter"])
def test_a_switch_refuses_text(name):
    with pytest.raises(rxcore.InputError, match=f"{name} is 'no'. Set it to True or False."):
        simulate(**{name: "no"})


def test_an_unknown_method_option_draws_a_warning_and_another_methods_none():
    rxcore.fit(SCENE, SITES, method="hata", options={"area": "rural", "schedule": "quick"})
    with pytest.warns(rxcore.RxcoreWarning, match="option 'aera'.* area, .*schedule.*weights"):
        rxcore.fit(SCENE, SITES, method="hata", options={"aera": "rural"})


@pytest.mark.parametrize("name", MODELS)
def test_a_path_model_declares_all_its_options(name):
    assert METHODS[name]["options"] == ["clutter_heights_m", *MODELS[name].keywords()]
