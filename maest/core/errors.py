"""The ways a job can end without a report."""


class UsageError(Exception):
    """The request cannot be carried out as given; the message says what to change."""


class MaestError(Exception):
    """maest itself failed. This says nothing about the code under test."""


class Lost(MaestError):
    """The agent, or the process, that had some work went before it was done."""


# A worker's reason for a failed import. Its parent knows what would mend it.
NEEDS_DJANGO = "importing it needs Django to be set up"
