"""Loss functions."""

from collections.abc import Callable

from torch import Tensor, nn

LossFunction = Callable[[Tensor, Tensor], Tensor]
"""Maps a batch's logits and targets to its mean loss."""

# A target is "relative" after division by the largest probability in its row.
MAX_ABSENT_RELATIVE_TARGET = 0.05
MIN_PRESENT_RELATIVE_TARGET = 0.999
MAX_SINGLE_LABEL_RELATIVE_SUM = 1.2


def compute_impairment_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Returns cross-entropy over the labels plus binary cross-entropy for each impairment.

    Cross-entropy alone barely constrains the logit of a second impairment. The binary term counts
    only rows in which every label is clearly present or absent, and in which `no_impairment` is
    not present together with an impairment.

    Args:
        logits: [batch, label], with `no_impairment` last.
        targets: Probabilities, [batch, label]. Two impairments have 0.5 each.
    """
    relative_targets = targets / targets.amax(dim=1, keepdim=True)
    is_absent = relative_targets < MAX_ABSENT_RELATIVE_TARGET
    is_present = relative_targets > MIN_PRESENT_RELATIVE_TARGET
    is_unambiguous = (is_absent | is_present).all(dim=1)
    is_consistent = is_absent[:, -1] | (relative_targets.sum(dim=1) < MAX_SINGLE_LABEL_RELATIVE_SUM)
    binary_losses = nn.functional.binary_cross_entropy_with_logits(
        logits[:, :-1], relative_targets[:, :-1], reduction="none"
    )
    binary_loss = (binary_losses.sum(dim=1) * (is_unambiguous & is_consistent)).mean()
    return nn.functional.cross_entropy(logits, targets) / 2 + binary_loss
