# One name a line. A module of this package must not share its name with an export, which importing it would hide.

from burnish.analysis.loops import LoopFinding as LoopFinding
from burnish.api.compiling import cc as cc
from burnish.api.loops import analyze_loops as analyze_loops
from burnish.api.opt import Optimised as Optimised
from burnish.api.opt import optimise as optimise
from burnish.driver.build import BuildResult as BuildResult
from burnish.errors import InputError as InputError
from burnish.errors import Position as Position
from burnish.findings import Finding as Finding
from burnish.findings import Remark as Remark
from burnish.findings import Severity as Severity
from burnish.inputs import Sources as Sources
from burnish.workers import Resources as Resources
