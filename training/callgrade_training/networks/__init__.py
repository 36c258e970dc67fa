"""Front ends and networks. Each network maps [batch, sample] to [batch, frame, logit].

A frame is 0.2 s of model output; an STFT frame is one 10 ms hop of the spectrum. The names of
module attributes are keys in `weights.safetensors`, and those of the networks' constructor
arguments are keys in the card's `settings`, so neither can be renamed.
"""
