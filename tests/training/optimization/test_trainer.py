import pytest
import torch
from torch import nn

from callgrade import ModelError
from callgrade_training.data.datasets import InMemoryDataset
from callgrade_training.optimization.trainer import Trainer, TrainerConfig

ROWS = torch.arange(200)
POINTS = torch.randn(200, 3, generator=torch.Generator().manual_seed(0))
TARGETS = torch.eye(3)[POINTS.argmax(dim=1)]


def fit_network(validate, checkpoint_directory=None, points=POINTS, **config):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 3))
    trainer = Trainer(
        InMemoryDataset(points), checkpoint_directory=checkpoint_directory, verbose=False
    )
    trainer.fit("stage", network, ROWS, TARGETS, TrainerConfig(batch_size=16, **config), validate)
    return network, trainer.history


def make_validator(*losses):
    """Returns a function that gives `losses` in order, and then raises StopIteration."""
    remaining = iter(losses)
    return lambda network: next(remaining)


def test_fit_interrupted_resumes_to_the_same_weights(tmp_path):
    # The last epochs come after step 80, from which on the average differs from the weights.
    expected, expected_history = fit_network(make_validator(*range(10, 0, -1)), epochs=10)
    with pytest.raises(StopIteration):
        fit_network(make_validator(*range(10, 2, -1)), tmp_path, epochs=10)
    resumed, history = fit_network(make_validator(2, 1), tmp_path, epochs=10)
    assert history == expected_history
    torch.testing.assert_close(resumed.state_dict(), expected.state_dict(), atol=0, rtol=0)


def test_fit_validation_loss_rises_stops_early_with_the_best_weights():
    weights_by_epoch, get_loss = [], make_validator(3, 1, 2, 2)

    def validate(network):
        weights_by_epoch.append(network[0].weight.detach().clone())
        return get_loss(network)

    network, history = fit_network(validate, epochs=50, patience=2)
    assert len(history) == 4
    assert torch.equal(network[0].weight, weights_by_epoch[1])
    assert not torch.equal(network[0].weight, weights_by_epoch[3])


def test_fit_separable_classes_lowers_the_loss():
    _, history = fit_network(None, epochs=10, learning_rate=0.02)
    assert history[-1].training_loss < 0.5 * history[0].training_loss


def test_fit_infinite_inputs_raises_a_divergence_error():
    with pytest.raises(ModelError, match="diverged"):
        fit_network(None, points=POINTS * torch.inf)
