"""Retraining on stored calls that are made from the bundled speech."""

import json
import subprocess
import sys
from collections import Counter
from io import BytesIO

import numpy as np
import pytest
import torch

from callgrade import Classifier, Label
from callgrade.audio.audio_file import AudioFile
from callgrade.domain.calls import NewCall
from callgrade.domain.feedback import Feedback
from callgrade.domain.labels import LABELS
from callgrade.inference.pooling import pool_logits
from callgrade.inference.segmentation import build_segments
from callgrade.model_bundle import ModelBundle
from callgrade.settings import Settings
from callgrade.store import Store
from callgrade_training.export.rehearsal import Rehearsal
from callgrade_training.networks.architectures import load_network
from callgrade_training.retraining.call_model import CallModel, ChannelEncoder
from callgrade_training.retraining.config import FeedbackModelConfig, GateConfig, RetrainingConfig
from callgrade_training.retraining.examples import iter_examples
from callgrade_training.retraining.feedback_model import FeedbackModel, build_prior_noise_model
from callgrade_training.retraining.feedback_scores import FeedbackScores, score_held_out_feedback
from callgrade_training.retraining.fine_tuning import fine_tune_head
from callgrade_training.synthesis import dsp
from callgrade_training.synthesis.generators.room_responses import adjust_c50, synthesize_rir
from callgrade_training.synthesis.parameter_sampler import ParameterSampler
from tests.helpers.processes import run_cli, wait_until
from tests.helpers.signals import (
    RATE,
    encode_wav,
    make_speech,
    make_tone,
    make_white_noise,
    mute_packets,
)

VOICES = ("ljspeech", "john", "cori")
REVERBERATION_INDEX = LABELS.index(Label.REVERBERATION)
DISTORTION_INDEX = LABELS.index(Label.SPEECH_DISTORTION)


def make_utterance(index, duration_s=3):
    return make_speech(duration_s, VOICES[index % 3], -20 - index % 9, start=index * 0.37)


def apply_muffling(samples):
    """Applies an impairment that the bundled model was not trained on, and labels as clean."""
    return dsp.normalize_speech_level(dsp.apply_band_pass(samples, (100, 700), 6), -24)


def add_call(store, classifier, call_id, samples, token, **feedback):
    wav = encode_wav(samples)
    store.calls.add(NewCall(call_id=call_id), classifier.classify(wav), AudioFile(BytesIO(wav)))
    store.feedback.add([Feedback(call_id=call_id, labels=[token], rater=call_id, **feedback)])


def run_retrain():
    return json.loads(run_cli("retrain", "--json").stdout)


def encode_examples(store, network):
    feedback = store.feedback.list_with_audio()
    return list(iter_examples(store, feedback, ChannelEncoder(network).encode_recording))


def fine_tune_and_predict(store, samples):
    """Returns the frame logits for `samples` before and after fine-tuning on `store`."""
    bundle = ModelBundle.find("cnn2d")
    parent, rehearsal = load_network(bundle), Rehearsal.load(bundle.path)
    result = fine_tune_head(parent, encode_examples(store, parent), rehearsal, RetrainingConfig())
    waveform = torch.from_numpy(samples)[None]
    return [network.eval()(waveform)[0].detach() for network in (parent, result.network)]


def test_retrain_after_a_killed_run_learns_a_new_impairment(sqlite_store, classifier):
    registry = sqlite_store.registry
    assert "too little new feedback: 0" in run_retrain()["reason"]
    rng, tokens = np.random.default_rng(0), ["no_quality_issue", "DistortedSpeech", "AudioNoise"]
    for index in range(600):
        true_token = tokens[rng.choice(3, p=[0.55, 0.35, 0.1])]
        samples = make_utterance(index)
        if true_token == "DistortedSpeech":
            samples = apply_muffling(samples)
        elif true_token == "AudioNoise":
            samples = samples + make_white_noise(3, -36, index)
        token = true_token if rng.random() < 0.8 else rng.choice(tokens)
        add_call(sqlite_store, classifier, f"c{index}", samples, token)

    with subprocess.Popen([sys.executable, "-m", "callgrade", "retrain"]) as process:
        wait_until(lambda: len(registry.list_runs()) == 2, 90)
        process.kill()
    assert registry.list_promotion_history() == ["cnn2d"]
    assert registry.list_runs()[0].reason == "did not finish"

    report = run_retrain()
    assert report["promoted"], report["reason"]
    assert registry.list_promotion_history() == [report["challenger"], "cnn2d"]
    assert np.shape(report["noise_matrices"]["survey"]) == (5, 5)

    def count_labels(model, transform):
        clips = (transform(make_utterance(index, 5)) for index in range(700, 730))
        return Counter(model.classify(samples, RATE).label for samples in clips)

    def attenuate(samples):
        return dsp.normalize_speech_level(samples, -37)

    challenger = Classifier(report["challenger"])
    assert count_labels(classifier, apply_muffling)[Label.SPEECH_DISTORTION] < 10
    assert count_labels(challenger, apply_muffling)[Label.SPEECH_DISTORTION] >= 27
    assert count_labels(challenger, np.copy) == {Label.NO_IMPAIRMENT: 30}
    assert count_labels(challenger, attenuate) == {Label.LOW_VOLUME: 30}
    assert "too little new feedback" in run_retrain()["reason"]


def test_retrain_clean_speech_labelled_distorted_fails_the_regression_set(sqlite_store, classifier):
    for index in range(200):
        token = "DistortedSpeech" if VOICES[index % 3] == "john" else "no_quality_issue"
        add_call(sqlite_store, classifier, f"c{index}", make_utterance(index), token)
    report = run_retrain()
    assert report["challenger"]
    assert not report["promoted"]
    assert report["reason"].startswith("on regression clips of no_impairment"), report["reason"]
    assert sqlite_store.registry.list_promotion_history() == ["cnn2d"]


def test_retrain_parent_without_rehearsal_stores_the_failure(sqlite_store, classifier, tmp_path):
    bundled = ModelBundle.find("mlp").path
    for name in ("card.json", "model.onnx", "weights.safetensors"):
        (tmp_path / name).write_bytes((bundled / name).read_bytes())
    run_cli("models", "promote", tmp_path)
    add_call(sqlite_store, classifier, "c", make_utterance(0), "Noisy")
    sqlite_store.feedback.add(
        [Feedback(call_id="c", labels=["Noisy"], rater=f"user{index}") for index in range(99)]
    )
    assert run_cli("retrain", check=False).returncode == 1
    [run] = sqlite_store.registry.list_runs()
    assert run.reason.startswith("failed: ")
    assert "has no rehearsal.safetensors" in run.reason
    assert (run.finished_at, run.data) == (None, {"answers": 100, "usable": 100, "new": 100})


@pytest.fixture(scope="module")
def whole_call_logits(classifier, tmp_path_factory):
    """Frame logits, before and after fine-tuning, for 20 s of clean speech and 10 s of muffled.

    The feedback is on 60 s calls, in half of which 6 s of one channel are muffled.
    """
    store = Store(Settings(data_dir=tmp_path_factory.mktemp("whole_calls")))
    for index in range(90):
        channels = np.stack([make_utterance(index, 60), make_utterance(index + 1, 60)])
        is_impaired = index % 2 == 1
        if is_impaired:
            interval = slice(index // 2 * RATE, (index // 2 + 6) * RATE)
            channels[1, interval] = apply_muffling(channels[1, interval])
        leg = "1" if index % 4 == 1 else None
        token = "DistortedSpeech" if is_impaired else "no_quality_issue"
        add_call(store, classifier, f"c{index}", channels, token, leg=leg)
    samples = np.concatenate([make_utterance(99, 20), apply_muffling(make_utterance(98, 10))])
    yield fine_tune_and_predict(store, samples)
    store.database.close()


def test_fine_tune_head_whole_call_feedback_localizes_the_impairment(whole_call_logits):
    before, after = whole_call_logits
    assert before[105:, DISTORTION_INDEX].mean() < 0 < after[105:, DISTORTION_INDEX].mean()
    # If the call's label had been applied to every frame, this would be near 0.
    assert pool_logits(after[:90], torch)[DISTORTION_INDEX] < -2
    segments = build_segments(after.numpy(), pool_logits(after.numpy()), np.arange(len(after)))
    assert [segment.label for segment in segments] == [Label.NO_IMPAIRMENT, Label.SPEECH_DISTORTION]
    assert segments[1].start_s == pytest.approx(20, abs=1.5)


def test_fine_tune_head_whole_call_feedback_leaves_every_clean_frame_negative(whole_call_logits):
    _, after = whole_call_logits
    assert after[:90, DISTORTION_INDEX].max() < 0


def test_fine_tune_head_survey_without_reverberation_preserves_it(sqlite_store, classifier):
    def make_reverberant(index):
        rir = adjust_c50(synthesize_rir(ParameterSampler(index), 0.7), 5)
        return dsp.normalize_speech_level(dsp.convolve(make_utterance(index), rir), -24)

    for index in range(100):
        add_call(sqlite_store, classifier, f"r{index}", make_reverberant(index), "DistortedSpeech")
        add_call(sqlite_store, classifier, f"c{index}", make_utterance(index), "no_quality_issue")
    _, after = fine_tune_and_predict(sqlite_store, make_reverberant(999))
    assert after[:, REVERBERATION_INDEX].mean() > 0 > after[:, DISTORTION_INDEX].mean()


def test_call_model_two_channels_gives_the_served_probabilities(sqlite_store, classifier):
    choppy_ending = np.concatenate([make_utterance(1, 25), mute_packets(make_utterance(2, 5), 30)])
    channels = np.stack([make_utterance(0, 30), choppy_ending]) + make_tone(30, 50, amplitude=0.001)
    add_call(sqlite_store, classifier, "c", channels, "Noisy")
    network = load_network(ModelBundle.find("cnn2d"))
    [example] = encode_examples(sqlite_store, network)
    logits = CallModel(network.head, lambda _: example.channels).eval()(torch.tensor([0]))
    served = sqlite_store.calls.get("c").probabilities
    expected = [served[label] for label in LABELS]
    assert logits.softmax(dim=1)[0].tolist() == pytest.approx(expected, abs=0.01)


def test_score_held_out_feedback_matches_manual_calculation(sqlite_store, classifier):
    parent, challenger = Classifier("mlp"), classifier
    log_likelihoods, expert_agreement = {parent: [], challenger: []}, Counter()
    for index in range(20):
        is_expert, is_choppy = index < 8, index % 2 == 1
        label = Label.SPEECH_DISTORTION if is_choppy else Label.NO_IMPAIRMENT
        samples = make_utterance(index)
        if is_choppy:  # deleted packets, which the MLP detects less often than the 2D-CNN
            samples = np.delete(samples.reshape(-1, 320), slice(0, None, 10), axis=0).ravel()
        source, error_rate = ("expert", 0.03) if is_expert else ("survey", 0.35)
        add_call(sqlite_store, classifier, f"c{index}", samples, label.value, source=source)
        for model, values in log_likelihoods.items():
            verdict = model.classify(encode_wav(samples))
            probability = verdict.probabilities[label]
            values.append(
                np.log(probability * (1 - error_rate) + (1 - probability) * error_rate / 4)
            )
            expert_agreement[model] += is_expert and verdict.label == label
    add_call(sqlite_store, classifier, "silent", np.zeros(3 * RATE, np.float32), "Noisy")

    def score(config):
        feedback = sqlite_store.feedback.list_with_audio()
        model = FeedbackModel(build_prior_noise_model(FeedbackModelConfig()), torch.ones(5))
        return score_held_out_feedback(sqlite_store, feedback, parent, challenger, model, config)

    comparison = score(GateConfig()).comparison
    before, after = np.array(log_likelihoods[parent]), np.array(log_likelihoods[challenger])
    standard_error = (after - before).std(ddof=1) / np.sqrt(20)
    assert comparison.parent_log_likelihood == pytest.approx(before.mean(), abs=0.005)
    assert comparison.challenger_log_likelihood == pytest.approx(after.mean(), abs=0.005)
    assert comparison.z_score == pytest.approx((after - before).mean() / standard_error, abs=0.03)
    assert comparison.expert_label_count == 8
    assert comparison.parent_expert_agreement_count == expert_agreement[parent]
    assert comparison.challenger_expert_agreement_count == expert_agreement[challenger]
    assert expert_agreement[parent] != expert_agreement[challenger]
    assert score(GateConfig(min_held_out_calls=21)) == FeedbackScores(20, None)


def test_schedule_no_previous_run_starts_one(sqlite_store):
    with subprocess.Popen([sys.executable, "-m", "callgrade", "schedule"]) as process:
        try:
            wait_until(
                lambda: any(run.finished_at for run in sqlite_store.registry.list_runs()), 90
            )
        finally:
            process.kill()
    assert "too little" in sqlite_store.registry.list_runs()[0].reason
