"""An independent review of a diff, whose findings code has checked."""
