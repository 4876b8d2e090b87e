"""Runs a diff, and prints the seconds that went into finding causes."""

import sys
import time

from tieout.runner.diff import diff
from tieout.runner.workspace import Workspace
from tieout.spec.checks import RowsSpec

began = {}
with Workspace(progress=lambda step: began.update({step: time.perf_counter()})) as workspace:
    diff(workspace, sys.argv[1], sys.argv[2], RowsSpec.of(key="id"))
    print(time.perf_counter() - began["Looking for causes"])
