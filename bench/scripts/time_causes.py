"""Runs a diff, and prints the seconds that went into finding causes."""

import sys
import time

from tieout.runner.diff import Side, diff
from tieout.runner.workspace import Workspace
from tieout.spec.schemas import SchemaSpec

began = {}
with Workspace(progress=lambda step: began.update({step: time.perf_counter()})) as workspace:
    diff(workspace, list(map(Side, sys.argv[1:])), SchemaSpec.of(key="id"))
    print(time.perf_counter() - began["Looking for causes"])
