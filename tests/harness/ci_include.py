"""Runs a script after the before_script of etc/gitlab-ci.yml, as a runner's shell would."""

import os
import subprocess

import yaml

from harness import programs


def include(script, **variables):
    [prelude] = yaml.safe_load(
        (programs.ROOT / "etc/gitlab-ci.yml").read_text())[".pipetrace"]["before_script"]
    return subprocess.run(["sh", "-euc", prelude + script], capture_output=True,
                          env={"PATH": os.environ["PATH"], **variables})
