"""LTLf's meaning as textbooks state it, with quantifiers over instants and no recurrence."""

from functools import cache

from nesybench import logic


def godel(formula, atoms, trace):
    """The Gödel value on one (T, atoms) trace. On zeros and ones it is the Boolean truth."""
    end = len(trace)

    @cache
    def at(node, now):
        later = range(now, end)
        match node:
            case logic.Atom(name):
                return float(trace[now][atoms.index(name)])
            case logic.Constant(value):
                return float(value)
            case logic.Last():
                return float(now == end - 1)
            case logic.Not(a):
                return 1 - at(a, now)
            case logic.And(operands):
                return min(at(a, now) for a in operands)
            case logic.Or(operands):
                return max(at(a, now) for a in operands)
            case logic.Implies(a, b):
                return max(1 - at(a, now), at(b, now))
            case logic.Iff(a, b):
                return min(at(logic.Implies(a, b), now), at(logic.Implies(b, a), now))
            case logic.Next(a) | logic.WeakNext(a):
                return at(a, now + 1) if now + 1 < end else float(type(node) is logic.WeakNext)
            case logic.Eventually(a):
                return max(at(a, t) for t in later)
            case logic.Always(a):
                return min(at(a, t) for t in later)
            case logic.Until(a, b):
                return max(min([at(b, t), *(at(a, s) for s in range(now, t))]) for t in later)
            case logic.WeakUntil(a, b):
                return max(at(logic.Until(a, b), now), at(logic.Always(a), now))
            case logic.Release(a, b):
                return 1 - at(logic.Until(logic.Not(a), logic.Not(b)), now)
            case logic.StrongRelease(a, b):
                return at(logic.Until(b, logic.And((a, b))), now)

    return at(formula, 0)
