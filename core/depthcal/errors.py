"""Errors that a user can act on. Each message names the cause and the way out."""


class DepthcalError(Exception):
    """A failure with a message for the user. The command line exits with `exit_status`."""

    exit_status = 1


class InputError(DepthcalError):
    """A file, model, name or setting that the user gave cannot be used."""

    exit_status = 2
