"""The harness behind the demo, the checks and the tests of whole programs."""
