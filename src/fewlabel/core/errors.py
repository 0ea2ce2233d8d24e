"""The one error that users are meant to see."""


class FewLabelError(ValueError):
    """A problem that the user can fix. The message names the cause and the cure."""
