import json

import pytest
import torch
from safetensors import safe_open

from rxcore.learning import pretraining
from rxcore.learning.network import SHIPPED_WEIGHTS, halo, load_network
from rxcore.runtime.errors import InputError
from rxcore.runtime.options import DEFAULTS


@pytest.fixture(scope="module")
def examples():
    """Two towns that the shipped weights, made with seed 0, never saw."""
    return pretraining.simulate_examples(towns=2, seed=5)


def test_the_shipped_network_beats_the_simulation_in_new_worlds(examples):
    errors_db = pretraining.errors_db(load_network(), examples)
    assert errors_db["network"] < 0.85 * errors_db["simulation"]


def test_training_lowers_the_error_and_repeats(examples):
    short, again, longer = (
        pretraining.train(examples, steps, 0, torch.device("cpu")) for steps in (1, 1, 12)
    )
    assert torch.equal(short.head[0].weight, again.head[0].weight)
    errors_db = [pretraining.errors_db(network, examples)["network"] for network in (short, longer)]
    assert errors_db[1] < errors_db[0] - 0.05


def test_the_shipped_weights_are_those_of_the_default_command():
    with safe_open(SHIPPED_WEIGHTS, "pt") as file:
        report = json.loads(file.metadata()["pretrain"])
    assert (report["towns"], report["steps"], report["seed"], report["own_maps"]) == (
        DEFAULTS["towns"],
        DEFAULTS["steps"],
        0,
        0,
    )


def test_the_receptive_field_of_the_trunk_is_65_metres(examples):
    wide = examples["wide"][0, :1].float().requires_grad_()
    load_network().trunk(wide)[0, 10, 10].sum().backward()
    rows = wide.grad.abs().sum((0, 1, 3)).nonzero()
    assert (rows.min(), rows.max()) == (10, 10 + 2 * halo())
    assert 2 * halo() * 4 + 1 == 65


def test_other_files_are_not_taken_for_weights(tmp_path):
    (tmp_path / "text.safetensors").write_text("no weights")
    for path in (tmp_path / "text.safetensors", SHIPPED_WEIGHTS.with_name("paper.safetensors")):
        with pytest.raises(InputError, match="not weights"):
            load_network(path.read_bytes())
