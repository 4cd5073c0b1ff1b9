"""Small-model reduction: narrows the words that a formula only compares, on which bit-blasting is slow."""

from bitwuzla import Kind

from burnish.smt.solver import Term, TermManager

#: Ranks of this width can order 62 words between the least and the greatest.
_RANK_BITS = 6


def ranked(manager: TermManager, formula: Term, bits: int) -> Term:
    """`formula` with each word of `bits` bits that it compares or chooses replaced by its rank among them.

    A word's arithmetic is forgotten. Any model of `formula` gives one of the result, so if the result has none,
    neither has `formula`.
    """
    rank = manager.mk_bv_sort(_RANK_BITS)
    word = manager.mk_bv_sort(bits)
    ranks = {manager.mk_bv_zero(word): manager.mk_bv_zero(rank), manager.mk_bv_ones(word): manager.mk_bv_ones(rank)}
    rewritten: dict[Term, Term] = {}

    def rewrite(term: Term) -> Term:
        if term not in rewritten:
            rewritten[term] = convert(term)
        return rewritten[term]

    def convert(term: Term) -> Term:
        kind, children = term.kind(), term.children()
        if term.sort() == word and kind != Kind.ITE:
            return ranks.setdefault(term, manager.mk_const(rank))
        orders = kind in (Kind.BV_ULT, Kind.EQUAL, Kind.ITE)
        if not children or (not orders and any(child.sort() == word for child in children)):
            return term
        return manager.mk_term(kind, list(map(rewrite, children)), term.indices())

    result = rewrite(formula)
    return result if len(ranks) <= 1 << _RANK_BITS else formula
