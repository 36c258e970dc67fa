import pytest

from callgrade.model_bundle import ModelBundle
from callgrade_training.pipelines.training_config import TrainingConfig


@pytest.mark.parametrize(
    ("config", "clip_count", "expected"),
    [
        (TrainingConfig(), 2_999, (16, 3)),
        (TrainingConfig(), 3_000, (64, 1)),
        (TrainingConfig(batch_size=8, folds=2), 3_000, (8, 2)),
    ],
)
def test_training_config_batch_size_and_folds_default_by_dataset_size(config, clip_count, expected):
    assert (config.get_batch_size(clip_count), config.get_fold_count(clip_count)) == expected


def test_training_config_with_a_parent_defaults_to_a_lower_learning_rate():
    parent = ModelBundle.find("cnn2d")
    assert TrainingConfig().get_learning_rate() == 0.003
    assert TrainingConfig(parent=parent).get_learning_rate() == 0.0005
    assert TrainingConfig(parent=parent, learning_rate=0.1).get_learning_rate() == 0.1
