# One name a line. A module of this package must not share its name with an export, which importing it would hide.

# What all jobs share.
from burnish.errors import InputError as InputError
from burnish.errors import Position as Position
from burnish.findings import Finding as Finding
from burnish.findings import Remark as Remark
from burnish.findings import Severity as Severity
from burnish.inputs import Sources as Sources
from burnish.report.lines import to_record as to_record
from burnish.workers import Resources as Resources

# isort: split
# Compiling and hardening.
from burnish.api.compiling import cc as cc
from burnish.api.hardening import Hardening as Hardening
from burnish.api.hardening import Lines as Lines
from burnish.api.hardening import harden as harden
from burnish.api.opt import Optimised as Optimised
from burnish.api.opt import optimise as optimise
from burnish.driver.build import BuildResult as BuildResult
from burnish.harden.policy import Handler as Handler
from burnish.harden.policy import Policy as Policy
from burnish.harden.policy import Proceed as Proceed
from burnish.harden.policy import Retry as Retry
from burnish.harden.policy import Staged as Staged
from burnish.harden.policy import Vote as Vote
from burnish.harden.policy import Voter as Voter
from burnish.harden.policy import Within as Within

# isort: split
# Verifying and searching.
from burnish.api.superoptimising import Superoptimised as Superoptimised
from burnish.api.superoptimising import superoptimise as superoptimise
from burnish.api.verification import verify as verify
from burnish.api.verification import verify_git as verify_git
from burnish.api.verification import verify_passes as verify_passes
from burnish.api.verification import verify_pipeline as verify_pipeline
from burnish.superopt.cost_model import Objective as Objective
from burnish.superopt.problem import Method as Method
from burnish.verify.verdict import Assumptions as Assumptions
from burnish.verify.verdict import Verdict as Verdict
from burnish.verify.verdict import Verification as Verification

# isort: split
# Running.
from burnish.api.running import explore as explore
from burnish.api.running import run as run
from burnish.semantics.interpreter.execution import Event as Event
from burnish.semantics.interpreter.execution import Execution as Execution
from burnish.semantics.interpreter.execution import Limits as Limits
from burnish.semantics.interpreter.libc.file_table import Console as Console

# isort: split
# Loops, bounds and what is likely.
from burnish.analysis.fuzzy.findings import Likely as Likely
from burnish.analysis.growth.findings import GrowthFinding as GrowthFinding
from burnish.analysis.heap.findings import HeapFinding as HeapFinding
from burnish.analysis.invariance_findings import LoopFinding as LoopFinding
from burnish.api.bounds import analyze_growth as analyze_growth
from burnish.api.bounds import analyze_heap as analyze_heap
from burnish.api.likely import Unfinished as Unfinished
from burnish.api.likely import analyze_likely as analyze_likely
from burnish.api.loops import analyze_loops as analyze_loops
from burnish.api.refining import Refined as Refined
from burnish.api.refining import refine as refine

# isort: split
# Pointers.
from burnish.analysis.loop_dependence.parallel import Parallelism as Parallelism
from burnish.analysis.pointers.accuracy import Violation as Violation
from burnish.analysis.pointers.alias_probability import Dependences as Dependences
from burnish.analysis.pointers.analysis import PointsTo as PointsTo
from burnish.analysis.pointers.findings import PointerTargets as PointerTargets
from burnish.analysis.pointers.graph import points_to_graph as points_to_graph
from burnish.api.pointers import analyze_parallelism as analyze_parallelism
from burnish.api.pointers import analyze_pointers as analyze_pointers
from burnish.api.pointers import check_pointers as check_pointers
from burnish.api.pointers import points_to as points_to
from burnish.report.graphs import to_dot as to_dot
from burnish.report.graphs import to_svg as to_svg

# isort: split
# Faults.
from burnish.analysis.faults.driver import FaultModel as FaultModel
from burnish.analysis.faults.findings import FaultSite as FaultSite
from burnish.analysis.faults.findings import faults_by_line as faults_by_line
from burnish.analysis.faults.hyperball import Distance as Distance
from burnish.analysis.faults.hyperball import Norm as Norm
from burnish.api.faults import analyze_faults as analyze_faults
from burnish.api.injection import Injection as Injection
from burnish.api.injection import experiment as experiment
from burnish.api.injection import inject as inject
from burnish.api.injection import replay_trial as replay_trial
from burnish.inject.board import board as board
from burnish.inject.experiment import Experiment as Experiment
from burnish.inject.experiment import program_environment as program_environment
from burnish.inject.sites import SiteInjector as SiteInjector
from burnish.inject.value_campaign import inject_values as inject_values

# isort: split
# Reports.
from burnish.api.reporting import report as report
from burnish.report.model import Report as Report
from burnish.report.page import to_html as to_html
from burnish.report.sarif import to_sarif as to_sarif

# isort: split
# Passes and analyses of your own.
from burnish.analysis.flow.matrix import Semiring as Semiring
from burnish.analysis.flow.values import value_flows as value_flows
from burnish.analysis.fuzzy.flow import FuzzyAnalysis as FuzzyAnalysis
from burnish.analysis.fuzzy.logic import Interval as Interval
from burnish.analysis.fuzzy.logic import Join as Join
from burnish.analysis.fuzzy.logic import TNorm as TNorm
from burnish.analysis.fuzzy.logic import Type1 as Type1
from burnish.analysis.fuzzy.logic import Type2 as Type2
from burnish.api.extending import load as load
from burnish.api.extending import load_functions as load_functions
from burnish.api.extending import rewriting as rewriting
from burnish.api.extending import run_pass as run_pass
from burnish.ir.cfg import CFG as CFG
from burnish.ir.debuginfo import position as position
from burnish.ir.model import Function as Function
from burnish.ir.model import Instruction as Instruction
from burnish.ir.module import Module as Module
from burnish.semantics.expressions import Expr as Expr
from burnish.semantics.expressions import Literal as Literal
from burnish.semantics.expressions import build as build
