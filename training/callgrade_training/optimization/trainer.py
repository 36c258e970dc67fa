"""The training loop: any torch classifier, soft targets, early stopping and checkpoints."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader, Dataset

from callgrade.audio.pcm import PCM16_FULL_SCALE
from callgrade.errors import ModelError
from callgrade.utils.console import console, track
from callgrade_training.data.datasets import BatchDataset
from callgrade_training.optimization import distributed
from callgrade_training.optimization.losses import LossFunction

WARMUP_RATE = 20
"""The learning rate rises linearly during the first 1/WARMUP_RATE of the steps."""
MAX_GRADIENT_NORM = 3.0
AVERAGING_INTERVAL_STEPS = 4
AVERAGING_RATE = 20
"""The weight average covers about the last 1/AVERAGING_RATE of the steps so far."""
LOADER_WORKER_COUNT = 3
MAX_BATCHES_WITHOUT_WORKERS = 50


@dataclass(frozen=True)
class TrainerConfig:
    """The settings of one stage. The field names are keys in the model card."""

    epochs: int = 20
    batch_size: int = 64
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
    patience: int = 5
    """Epochs without a lower validation loss after which training stops."""
    seed: int = 0


@dataclass(frozen=True)
class EpochResult:
    stage: str
    training_loss: float
    validation_loss: float | None


@dataclass
class Trainer:
    """Trains networks on one dataset, a stage at a time.

    With a `checkpoint_directory`, each stage saves its state after every epoch. A restarted run
    then skips its finished stages and resumes the interrupted one.
    """

    dataset: BatchDataset
    device: str = "cpu"
    checkpoint_directory: Path | None = None
    verbose: bool = True
    mixed_precision: bool = True
    history: list[EpochResult] = field(default_factory=list)

    def fit(
        self,
        stage: str,
        network: nn.Module,
        rows: Tensor,
        targets: Tensor,
        config: TrainerConfig,
        validate: Callable[[nn.Module], float] | None = None,
        loss_function: LossFunction = nn.functional.cross_entropy,
    ) -> None:
        """Trains `network` in place, and leaves it with the averaged weights of its best epoch.

        Args:
            stage: Names the checkpoint file, and is part of the random seed.
            network: Maps a batch of the dataset to logits.
            rows: The indices of the training examples, [example].
            targets: The targets of all rows of the dataset, [row, ...].
            config: The optimizer's settings.
            validate: Returns a network's validation loss. Without it, the last epoch is the best.
            loss_function: The training loss.

        Raises:
            ModelError: The batch is too small for the number of processes, or the loss diverged.
        """
        min_batch_size = 2 * distributed.get_process_count() - 1
        if (batch_size := min(len(rows), config.batch_size)) < min_batch_size:
            raise ModelError(
                f"a batch has {batch_size} examples, but {distributed.get_process_count()} "
                f"processes need at least {min_batch_size}; raise --batch-size"
            )
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        state = _TrainingState(network, config, math.ceil(len(rows) / config.batch_size))
        checkpoint_path = self.checkpoint_directory and self.checkpoint_directory / f"{stage}.pt"
        if checkpoint_path and checkpoint_path.exists():
            state.load_checkpoint(checkpoint_path)
        targets = targets.to(self.device)
        parallel_network = distributed.wrap_data_parallel(network)
        is_verbose = self.verbose and distributed.is_main_process()

        while not state.is_finished:
            epoch = len(state.epoch_losses) + 1
            title = f"{stage}, epoch {epoch}/{config.epochs}"
            rng = np.random.default_rng([config.seed, epoch, *stage.encode()])
            batches = self._iter_shuffled_batches(rows, state.steps_per_epoch, rng)
            if is_verbose:
                batches = track(batches, title, state.steps_per_epoch)

            mean_loss = torch.zeros((), device=self.device)
            network.train()
            for batch_rows, inputs in batches:
                with self._create_autocast():
                    logits = parallel_network(inputs)
                batch_targets = targets[batch_rows.to(self.device, non_blocking=True)]
                loss = loss_function(logits.float(), batch_targets)
                state.update_weights(loss)
                mean_loss += loss.detach() / state.steps_per_epoch
            if not mean_loss.isfinite():
                raise ModelError(
                    f"training diverged in {title}; lower the learning rate "
                    f"from {config.learning_rate}"
                )

            validation_loss = validate(state.averaged_model.module) if validate else None
            state.finish_epoch(mean_loss.item(), validation_loss)
            if checkpoint_path and distributed.is_main_process():
                state.save_checkpoint(checkpoint_path)
            if is_verbose:
                suffix = "" if validation_loss is None else f", validation {validation_loss:.4f}"
                console.print(f"{title}: loss {mean_loss:.4f}{suffix}")

        network.load_state_dict(state.best_weights)
        self.history += [EpochResult(stage, *losses) for losses in state.epoch_losses]

    @torch.no_grad()
    def predict(self, network: nn.Module, rows: Tensor) -> Tensor:
        """Returns the outputs of `network` for the dataset's `rows`, [row, ...], on the CPU."""
        network.to(self.device).eval()
        local_rows = distributed.get_local_shard(rows)
        batch_size = 256 if self.device == "cuda" else 64
        batches = local_rows.split(batch_size) if len(local_rows) else ()
        with self._create_autocast():
            outputs = [network(inputs) for inputs in self._iter_inputs(batches)]
        return distributed.gather_tensors([output.float().cpu() for output in outputs])

    def _iter_shuffled_batches(
        self, rows: Tensor, batch_count: int, rng: np.random.Generator
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Seeds torch, and returns this process's rows and inputs of each batch of an epoch."""
        torch.manual_seed(rng.integers(2**32))
        global_batches = rows[torch.randperm(len(rows))].tensor_split(batch_count)
        batches = [distributed.get_local_shard(batch) for batch in global_batches]
        return zip(batches, self._iter_inputs(batches, int(rng.integers(2**32))), strict=True)

    def _iter_inputs(self, batches: Sequence[Tensor], seed: int | None = None) -> Iterator[Tensor]:
        # One reader cannot keep a GPU busy, but workers repay their start-up only on a long pass.
        use_workers = self.device == "cuda" and len(batches) > MAX_BATCHES_WITHOUT_WORKERS
        loader = DataLoader(
            _BatchSequence(self.dataset, batches, seed),
            batch_size=None,
            num_workers=LOADER_WORKER_COUNT if use_workers else 0,
            multiprocessing_context="fork" if use_workers else None,
            pin_memory=self.device == "cuda",
        )
        for inputs in loader:
            device_inputs = inputs.to(self.device, non_blocking=True)
            yield device_inputs / PCM16_FULL_SCALE if inputs.dtype == torch.int16 else device_inputs

    def _create_autocast(self) -> torch.autocast:
        # Emulated bfloat16 is slower than float32.
        if self.device == "cuda":
            has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            has_bfloat16 = torch.cpu.get_capabilities().get("avx512_bf16", False)
        is_enabled = has_bfloat16 and self.mixed_precision
        return torch.autocast(self.device, torch.bfloat16, enabled=is_enabled)


@dataclass
class _BatchSequence(Dataset[Tensor]):
    """Presents each batch as one item, so that a DataLoader's workers load whole batches."""

    dataset: BatchDataset
    batches: Sequence[Tensor]
    seed: int | None

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> Tensor:
        seed = None if self.seed is None else self.seed + index
        return self.dataset.load_batch(self.batches[index], seed)


def _compute_learning_rate_factor(total_steps: int, step_index: int) -> float:
    """Returns a linear warm-up multiplied by a cosine decay."""
    progress = (step_index + 1) / (total_steps + 1)
    return min(progress * WARMUP_RATE, 1) * (1 + math.cos(math.pi * progress)) / 2


class _TrainingState:
    """The state of one stage. A moving average of the weights is what is validated and returned."""

    def __init__(self, network: nn.Module, config: TrainerConfig, steps_per_epoch: int) -> None:
        self.network = network
        self.config = config
        self.steps_per_epoch = steps_per_epoch
        self.trainable = [weights for weights in network.parameters() if weights.requires_grad]
        self.optimizer = torch.optim.AdamW(
            self.trainable, config.learning_rate, weight_decay=config.weight_decay, fused=True
        )
        total_steps = steps_per_epoch * config.epochs
        self.scheduler = LambdaLR(
            self.optimizer, partial(_compute_learning_rate_factor, total_steps)
        )
        self.averaged_model = AveragedModel(
            network, multi_avg_fn=self._update_average, use_buffers=True
        )
        self.best_weights = self.averaged_model.module.state_dict()
        self.epoch_losses: list[tuple[float, float | None]] = []

    @property
    def step_count(self) -> int:
        return self.scheduler.last_epoch

    @property
    def epochs_since_best(self) -> int:
        newest_first = [loss for _, loss in reversed(self.epoch_losses) if loss is not None]
        return int(np.argmin(newest_first)) if newest_first else 0

    @property
    def is_finished(self) -> bool:
        has_stalled = self.epochs_since_best >= self.config.patience
        return has_stalled or len(self.epoch_losses) >= self.config.epochs

    def update_weights(self, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.trainable, MAX_GRADIENT_NORM)
        self.optimizer.step()
        self.scheduler.step()
        if self.step_count % min(AVERAGING_INTERVAL_STEPS, self.steps_per_epoch) == 0:
            self.averaged_model.update_parameters(self.network)

    def finish_epoch(self, training_loss: float, validation_loss: float | None) -> None:
        self.epoch_losses.append((training_loss, validation_loss))
        if self.epochs_since_best == 0:
            self.best_weights = copy.deepcopy(self.averaged_model.module.state_dict())

    def _update_average(
        self, averages: Sequence[Tensor], currents: Sequence[Tensor], _update_count: Tensor | int
    ) -> None:
        weight = min(AVERAGING_INTERVAL_STEPS * AVERAGING_RATE / self.step_count, 1)
        for average, current in zip(averages, currents, strict=True):
            if average.is_floating_point():
                average.lerp_(current, weight)

    def _get_components(self) -> dict[str, Any]:
        return {
            "network": self.network,
            "averaged_model": self.averaged_model,
            "optimizer": self.optimizer,
            "scheduler": self.scheduler,
        }

    def save_checkpoint(self, path: Path) -> None:
        checkpoint = {name: part.state_dict() for name, part in self._get_components().items()}
        checkpoint |= {"best_weights": self.best_weights, "epoch_losses": self.epoch_losses}
        path.parent.mkdir(parents=True, exist_ok=True)
        partial_path = path.with_suffix(".partial")
        torch.save(checkpoint, partial_path)
        partial_path.replace(path)

    def load_checkpoint(self, path: Path) -> None:
        checkpoint = torch.load(path, map_location="cpu")
        for name, component in self._get_components().items():
            component.load_state_dict(checkpoint[name])
        self.best_weights = checkpoint["best_weights"]
        self.epoch_losses = checkpoint["epoch_losses"]
