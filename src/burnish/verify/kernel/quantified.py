"""The exists-forall query: are there inputs on which the target does what the source does under none of its choices?

The whole run is translated, with nothing opaque. Each use of a value that may be undef has its own copy of the
variables behind it, which the source chooses and which for the target are inputs.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from burnish.errors import Unsupported
from burnish.semantics import symbolic
from burnish.smt.bdd import Cond
from burnish.smt.cegis import Cegis, ExistsForall, SkolemTerms
from burnish.smt.solver import Answer, Budget, Term
from burnish.verify.kernel.run import Goal, Run
from burnish.verify.kernel.terms.nodes import Node, meaning
from burnish.verify.kernel.undef import Use

_MOST_VARIABLES = 3000
#: The origin of the variables that pick a reading of memory, of a pointer, of tied lanes or of a pure call's result.
READING_INDEX = "reading"
_INDEX_BITS = 8


@dataclass(eq=False)
class Variable:
    term: Term
    #: The unknown that it is a reading of, or the reason of a choice.
    origin: Hashable
    is_source: bool = False
    is_frozen: bool = True
    #: The uses through which it has passed, first to last.
    path: tuple[Use, ...] = ()


@dataclass
class Formula:
    """A translation of a run's terms."""

    run: Run
    alg: symbolic.Terms = field(default_factory=symbolic.Terms)
    variables: list[Variable] = field(default_factory=list)
    axioms: list[Term] = field(default_factory=list)
    #: Each term and condition, with the variables that vary in it.
    done: dict[Node | Cond, tuple[Term, tuple[Variable, ...]]] = field(default_factory=dict)
    #: For the search: the readings that something depends on. The others are only passed on, as copies.
    observed: set[Variable] = field(default_factory=set)
    _copies: dict[tuple[Use, Variable], Variable] = field(default_factory=dict)
    _index: Variable | None = None

    def of(self, part: Node | Cond) -> Term:
        term, varying = self._expand(part)
        self.observed.update(varying)
        return term

    def _expand(self, part: Node | Cond) -> tuple[Term, tuple[Variable, ...]]:
        if part not in self.done:
            varying: dict[Variable, None] = {}
            self.done[part] = self._translate(part, varying), tuple(varying)
            if isinstance(part, Node) and part in self.run.context.terms.axioms:
                self.axioms.append(self.of(self.run.context.terms.axioms[part]))
        return self.done[part]

    def _translate(self, part: Node | Cond, varying: dict[Variable, None]) -> Term:
        alg, context = self.alg, self.run.context

        def of(other: Node | Cond) -> Term:
            term, variables = self._expand(other)
            varying.update(dict.fromkeys(variables))
            return term

        if isinstance(part, Cond):
            return (
                alg.ite(of(part.atom), of(part.high), of(part.low))
                if part.level >= 0
                else alg.true
                if part.always
                else alg.false
            )
        if part in context.undef.readings:
            node, use = context.undef.readings[part]
            term, variables = self._expand(node)
            # A reading that both sides share is an input.
            copies = {each: self._copy(each, use or Use(-part.number, False, None, 0)) for each in variables}
            varying.update(dict.fromkeys(each for each in copies.values() if not each.is_frozen))
            return alg.substitute([term], {old.term: new.term for old, new in copies.items()})[0]
        if part in context.terms.definitions:
            return of(context.terms.definitions[part]())
        operands = list(map(of, part.operands))
        if part.kind != "unknown":
            return meaning(alg, part, operands, of)
        term = self.unknown(part, operands, varying)
        if (part.least, part.most) == (0, (1 << part.bits) - 1):
            return term
        is_outside = alg.any(alg.ult(term, alg.like(term, part.least)), alg.ult(alg.like(term, part.most), term))
        return alg.ite(is_outside, alg.like(term, part.least), term)

    def unknown(self, node: Node, operands: list[Term], varying: dict[Variable, None]) -> Term:
        context = self.run.context
        varies = context.undef.varies_itself(node)
        has_kin = context.undef.ties.kin(node.leaves) & ~node.leaves and not context.undef.is_constant(node)
        if varies and (operands or node in context.pointer_parts or has_kin):
            self._index = self._index or self.variable(_INDEX_BITS, READING_INDEX)
            varying[self._index] = None
            operands = [*operands, self._index.term]
        if operands:
            return self.alg.opaque(repr(node.data), node.bits, *operands)
        choice = self.run.choices.get(node)
        variable = self.variable(node.bits, choice.reason if choice else node)
        variable.is_source, variable.is_frozen = bool(choice and choice.is_source), node.data != "any offset"
        varying.update({variable: None} if varies else {})
        return variable.term

    def variable(self, bits: int, origin: Hashable) -> Variable:
        if len(self.variables) > _MOST_VARIABLES:
            raise Unsupported(f"more than {_MOST_VARIABLES} readings of undef")
        self.variables.append(Variable(self.alg.variable(str(origin), bits), origin))
        return self.variables[-1]

    def _copy(self, old: Variable, use: Use) -> Variable:
        if (use, old) not in self._copies:
            new = self._copies[use, old] = self.variable(self.alg.bits(old.term), old.origin)
            new.is_source, new.is_frozen, new.path = use.is_source, use.is_frozen, (*old.path, use)
        return self._copies[use, old]

    def failure(self, goals: Iterable[Goal]) -> Term:
        return self.alg.any(*(self.alg.all(self.of(guard), self.alg.not_(self.of(goal))) for guard, goal in goals))

    def is_allowed(self) -> Term:
        """An input may be any set of values, so the source may only read what is known to be in it."""
        alg, undef, inputs = self.alg, self.run.context.undef, self.inputs_by_origin()
        return alg.all(
            *(
                alg.any(
                    *(
                        alg.eq(each.term, other.term)
                        for other in inputs[each.origin]
                        if other.is_frozen >= each.is_frozen
                    )
                )
                for each in self.variables
                if each.is_source and isinstance(each.origin, Node) and not undef.is_constant(each.origin)
            )
        )

    def inputs_by_origin(self) -> dict[Hashable, list[Variable]]:
        groups: dict[Hashable, list[Variable]] = {each.origin: [] for each in self.variables}
        for each in (each for each in self.variables if not each.is_source):
            groups[each.origin].append(each)
        return groups

    def may_choose_undefined_behaviour(self) -> bool:
        """If so, the source could pass a callee what the target does not, and be excused by the target's answer."""
        is_undefined = self.failure(self.run.facts.assumptions)
        others = {
            v.term: self.alg.variable("", self.alg.bits(v.term)) for v in self.variables if v.is_source and v.is_frozen
        }
        return bool(self.alg.substitute([is_undefined], others)[0] != is_undefined)

    def counterexample(self, failure: Term) -> Term:
        """That the source has no undefined behaviour and the target fails; or that the source cannot choose so."""
        is_defined = self.alg.not_(self.failure(self.run.facts.assumptions))
        return self.alg.any(self.alg.not_(self.is_allowed()), self.alg.all(is_defined, failure))

    def query(self, goal: Term, wanted: list[Term] | None = None) -> Cegis:
        """The certificate's Skolem terms are tried first. What is frozen may not depend on a later reading."""
        instantiations, candidates = self.run.certificate.skolem_terms(self)
        groups = {
            (is_source, is_frozen): [
                v.term for v in self.variables if (v.is_source, v.is_frozen) == (is_source, is_frozen)
            ]
            for is_source in (False, True)
            for is_frozen in (False, True)
        }
        late = {
            term: self.alg.like(term, 0) for term in groups[False, False] + groups[True, False] + groups[True, True]
        }

        def legal(choice: Term, terms: list[Term]) -> list[Term]:
            return self.alg.substitute(terms, late) if choice in groups[True, True] and terms else terms

        choices = groups[True, True] + groups[True, False]
        instantiations = [SkolemTerms({c: legal(c, [each.terms[c]])[0] for c in choices}) for each in instantiations]
        options = {choice: legal(choice, list(candidates.get(choice, ()))) for choice in choices}
        inputs = groups[False, True], groups[False, False]
        problem = ExistsForall(*inputs, groups[True, True], groups[True, False], instantiations, options)
        return Cegis(self.alg, problem, goal, self.axioms, wanted)


def holds_for_some_choices(run: Run, goals: Iterable[Goal]) -> bool:
    formula, queries = Formula(run), run.context.queries
    if run.has_calls and run.certificate.chooses_around_calls and formula.may_choose_undefined_behaviour():
        return False
    search = formula.query(formula.counterexample(formula.failure(goals)))
    answer = search.find(budget=Budget(run.certificate.quantifier_work, queries.deadline))
    search.solver.write(queries.log, answer)
    queries.check_time()
    return answer is Answer.UNSAT
