"""One request, from recognition to its rows."""
