"""Many tenants on one vgpud, whose programs and workers are killed at random."""
