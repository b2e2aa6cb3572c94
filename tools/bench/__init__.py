"""The harness behind "make bench": it runs the programs in bench/, and judges their figures."""
