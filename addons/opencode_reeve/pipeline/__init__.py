"""What a feature is built on: the request context, the `Step` class, and sending."""
