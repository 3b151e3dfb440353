"""The root of the errors whose message is all that a user needs."""


class ReeveError(Exception):
    pass
