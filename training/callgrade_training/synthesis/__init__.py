"""Synthesizes labelled clips from speech, noise and room impulse responses (RIRs).

All audio is mono float32 at 16 kHz. A seed must keep giving the same clip, because the frozen test
set and the regression set are defined by their seeds: do not reorder random draws, or rename the
recorded parameters, which `labels.csv` publishes.
"""
