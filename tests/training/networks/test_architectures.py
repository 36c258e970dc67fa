import pytest

from callgrade import ModelError
from callgrade_training.networks.architectures import PAPER_CNN2D_SETTINGS, build_network


def test_build_network_paper_settings_has_the_papers_sizes():
    network = build_network("cnn2d", PAPER_CNN2D_SETTINGS)
    assert network.log_mel.filters.shape[0] == 128
    assert [layer.out_features for layer in [*network.head][::3]] == [128, 128, 4]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"depth": 3}, "depth"), ({"window_steps": 10}, "window_steps is 10; expected an odd number")],
)
def test_build_network_invalid_settings_names_the_cause(settings, message):
    with pytest.raises(ModelError, match=message):
        build_network("cnn2d", settings)
