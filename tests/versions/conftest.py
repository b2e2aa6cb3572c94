from tests.links.conftest import rig  # noqa: F401
