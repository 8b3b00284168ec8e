import subprocess

from tests.deploy.local.dockerfile import ROOT


def test_actionlint_accepts_the_workflow():
    result = subprocess.run(
        ["actionlint", ROOT / ".github/workflows/ci.yaml"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
