"""Many tenants on one vgpud, whose programs and workers are killed and paused at random."""
