"""Where the build under test is, and how to run its one-shot commands."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from . import otlp, payloads
from .wait import TIMEOUT

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
BUILD = ROOT / os.environ.get("PIPETRACE_BUILD", "build")
PIPETRACED = BUILD / "bin" / "pipetraced"
PIPETRACECTL = BUILD / "bin" / "pipetracectl"

PROBE = BUILD / "helpers" / "probe"
SANITIZED = "-fsanitize" in (BUILD / "flags").read_text()

# For a helper that runs thousands of checks: glibc keeps freed memory, as it does in the analyst.
KEEP_HEAP = {"MALLOC_MMAP_THRESHOLD_": f"{2 << 20}", "MALLOC_TRIM_THRESHOLD_": f"{24 << 20}"}

SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")
_INHERITED = re.compile(r"PATH|(A|L|UB)SAN_\w+|LLVM_PROFILE_FILE|GCOV_\w+")


def environment(extra=None):
    """A bare environment: the caller's OTEL_* and proxy settings must not steer a test."""
    env = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    return {**env, "HOME": "/nonexistent", "LANG": "C.UTF-8", **(extra or {})}


def run(*argv, stdin=b"", env=None, text=True, timeout=TIMEOUT):
    """Run a command to its end. Output must be valid UTF-8, unless text=False (stdout only)."""
    done = subprocess.run([str(arg) for arg in argv], input=stdin, capture_output=True,
                          env=environment(env), timeout=timeout)
    done.stderr = done.stderr.decode()
    assert not SANITIZER_REPORT.search(done.stderr), done.stderr
    if text:
        done.stdout = done.stdout.decode()
    return done


def pipetraced(*args, env=None, **options):
    """With a home of its own, since -n refuses a default state_dir that cannot be made."""
    with tempfile.TemporaryDirectory() as home:
        return run(PIPETRACED, *args, env={"HOME": home, **(env or {})}, **options)


def pipetracectl(*args, **options):
    return run(PIPETRACECTL, *args, **options)


def translate(body):
    """The spans that `pipetracectl translate` makes of one webhook body."""
    done = pipetracectl("translate", "--format", "proto", "-",
                        stdin=payloads.encode(body), text=False)
    assert done.returncode == 0, done.stderr
    return otlp.from_protobuf(done.stdout)


def waterfall(body, env=None):
    """The text that `pipetracectl translate` prints for one webhook body."""
    done = pipetracectl("translate", "-", stdin=payloads.encode(body), env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout
