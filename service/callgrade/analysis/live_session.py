"""The public interface of an analysis session, for audio that arrives as arrays."""

from typing import Any

from numpy.typing import NDArray

from callgrade.analysis.session import AnalysisSession
from callgrade.domain.verdict import Verdict
from callgrade.sources.live_decoder import LiveDecoder


class LiveSession:
    """Analyzes one call while its audio arrives. Create it with `Classifier.create_session`.

    It is not thread-safe. After `finalize`, every method raises `CallgradeError`.
    """

    def __init__(self, session: AnalysisSession, sample_rate: int, channel_count: int) -> None:
        self._decoder = LiveDecoder(sample_rate, channel_count)
        self._session = session
        session.start_call(range(channel_count))

    def process_chunk(self, samples: NDArray[Any]) -> None:
        """Appends audio of any length. The caller may reuse the array afterwards.

        Args:
            samples: int16, or float with full scale at 1: [channel, sample], [sample, channel],
                or [sample] for one channel. The channel axis is the one of length
                `channel_count`. If both have that length, the layout is that of the session's
                other chunks, or [channel, sample] if the first 64 are all square.

        Raises:
            AudioError: The type, the shape or the amplitude is invalid. The session is unchanged.
            LimitError: The call would exceed the duration limit. The session is unchanged.
        """
        self._session.check_not_finalized()
        for chunk in self._decoder.decode_array(samples):
            self._session.process_chunk(chunk)

    def get_verdict(self) -> Verdict:
        """Returns a provisional verdict on the audio so far. It changes no later result."""
        return self._session.get_verdict(self._decoder.duration_s)

    def finalize(self) -> Verdict:
        """Ends the call, and returns the verdict that `classify` gives for all of its audio."""
        self._session.check_not_finalized()
        for chunk in self._decoder.flush():
            self._session.process_chunk(chunk)
        return self._session.finalize()
