"""Records and checks the fixtures that bind later releases; see docs/contributing.md."""

from tools.project import ROOT

FIXTURES = ROOT / "tests/versions"
