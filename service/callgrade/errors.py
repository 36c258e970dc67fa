"""The exceptions that callgrade raises for expected failures."""


class CallgradeError(Exception):
    """The base class. The message is one line and names the cause."""


class AudioError(CallgradeError):
    """The input cannot be decoded as audio."""


class LimitError(CallgradeError):
    """The input exceeds a documented limit."""


class ModelError(CallgradeError):
    """A model cannot be found, loaded, trained or exported."""


class TableError(CallgradeError):
    """A table or an annotation file cannot be read."""


class SettingsError(CallgradeError):
    """A CALLGRADE_ variable is unknown or has an invalid value."""


class RequestError(CallgradeError):
    """A field of a call, of feedback or of a query is invalid."""


class NotFoundError(CallgradeError):
    """The call, leg, recording or model does not exist."""


class ConflictError(CallgradeError):
    """The request conflicts with stored data."""


class StoreError(CallgradeError):
    """The database, the object store or temporary storage is unavailable or full."""


class OverloadError(CallgradeError):
    """The server is at a capacity limit. The request can be retried."""
