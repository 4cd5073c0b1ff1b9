# One name a line. A module of this package must not share its name with an export, which importing it would hide.

from burnish.analysis.loops import LoopFinding as LoopFinding
from burnish.api.compiling import cc as cc
from burnish.api.injection import Injection as Injection
from burnish.api.injection import Replay as Replay
from burnish.api.injection import experiment as experiment
from burnish.api.injection import inject as inject
from burnish.api.injection import inject_values as inject_values
from burnish.api.injection import program_environment as program_environment
from burnish.api.injection import replay_trial as replay_trial
from burnish.api.loops import analyze_loops as analyze_loops
from burnish.api.opt import Optimised as Optimised
from burnish.api.opt import optimise as optimise
from burnish.driver.build import BuildResult as BuildResult
from burnish.errors import InputError as InputError
from burnish.errors import Position as Position
from burnish.findings import Finding as Finding
from burnish.findings import Remark as Remark
from burnish.findings import Severity as Severity
from burnish.inject.sites import SiteInjector as SiteInjector
from burnish.inject.trials import Experiment as Experiment
from burnish.inputs import Sources as Sources
from burnish.workers import Resources as Resources
