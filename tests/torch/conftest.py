"""PyTorch, installed as its users install it. "make test-torch" runs these."""

from tests.links.conftest import rig  # noqa: F401
