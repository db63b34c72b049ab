from dataclasses import replace

import numpy as np
import torch

from rxcore.learning.network import load_network
from rxcore.methods.transfer import finetuning, fit


def shape_error_db(encoder, readings):
    """The error of the network alone, with no Gaussian process, given the best offset."""
    return np.std(encoder.links_at(readings.x, readings.y).gain_db - readings.rx_dbm)


def changed(network):
    shipped = load_network().state_dict()
    return {
        name
        for name, values in network.state_dict().items()
        if not torch.equal(values, shipped[name])
    }


def test_fine_tuning_changes_the_network_and_lowers_its_held_out_error(omni):
    tuned = omni.fit(omni.survey(150)).encoder
    assert "head.4.weight" in changed(tuned.network)
    pretrained = replace(tuned, network=load_network())
    assert shape_error_db(tuned, omni.unseen) < shape_error_db(pretrained, omni.unseen) - 0.05


def test_gradient_steps_learn_what_the_gaussian_process_cannot(omni, monkeypatch):
    """Here the world is 15 dB weaker beside walls, which no mode of the network expects."""

    def dimmed(readings):
        beside = [
            omni.town.buildings.tallest_at(readings.x + dx, readings.y + dy) >= 0
            for dx in (-5, 5)
            for dy in (-5, 5)
        ]
        return replace(readings, rx_dbm=readings.rx_dbm - 15 * np.any(beside, axis=0))

    task, unseen = omni.task(dimmed(omni.survey(400))), dimmed(omni.unseen)
    plain, augmented = (fit(replace(task, augmentation=size))["omni"] for size in (1, 3))
    network = augmented.encoder.network
    assert {"head.0.weight", "head.2.weight"} <= changed(network)
    assert not any(name.startswith(("stem", "context")) for name in changed(network))
    assert not torch.equal(plain.encoder.network.head[0].weight, network.head[0].weight)
    monkeypatch.setenv("RXCORE_CACHE_MB", "0")
    monkeypatch.setattr(finetuning, "_MAX_STEPS", 0)
    errors_db = [
        np.std(each.at(unseen.x, unseen.y).rx_dbm - unseen.rx_dbm)
        for each in (augmented, fit(task)["omni"])
    ]
    assert errors_db[0] < errors_db[1] - 0.3


def test_a_few_readings_change_the_last_layer_alone(omni):
    assert changed(omni.fit(omni.survey(15)).encoder.network) == {"head.4.weight", "head.4.bias"}
