"""`reeve demo`: the real addon in real mitmdump, in front of a scripted provider."""
