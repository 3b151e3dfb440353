"""The base class of errors that are shown to the user without a traceback."""


class ReeveError(Exception):
    pass
