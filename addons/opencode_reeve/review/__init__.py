"""`reeve review`: a second model reviews a diff, and each finding is checked against it."""
