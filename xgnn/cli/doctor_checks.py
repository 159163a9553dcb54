"""Moved to `xgnn.cli.doctor.checks`."""

from xgnn.cli.doctor.checks import *  # noqa: F403
