"""A two-leg call with echo, for the tests of the command line and the web page."""

import numpy as np

from tests.helpers.signals import RATE, make_silence, make_speech, make_white_noise


def _make_turn(start_s):
    """Returns 6 s of speech that fades out, because a cut in mid-word would be a dropout."""
    speech = make_speech(6, start=start_s)
    speech[-RATE // 2 :] *= np.geomspace(1, 0.003, RATE // 2)
    return speech


def make_echo_call(delay_s):
    """Returns [channel, sample]. The legs take turns, and leg 1 returns leg 0 at -15 dB."""
    pause = make_silence(6)
    caller = np.concatenate([_make_turn(0), pause, _make_turn(12), pause])
    callee = np.concatenate([pause, _make_turn(6), pause, _make_turn(18)])
    echo = np.roll(caller, int(delay_s * RATE)) * 10 ** (-15 / 20)
    noise = [make_white_noise(24, -70, seed) for seed in range(2)]
    return np.stack([caller, callee + echo]) + noise
