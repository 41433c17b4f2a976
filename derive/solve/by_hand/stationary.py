"""argmin and argmax: differentiate, set to zero, solve, and show that the point is the optimum."""

from __future__ import annotations

from contextlib import suppress

from derive.algebra.properties.definiteness import factors_of
from derive.algebra.properties.degree import degree, named
from derive.algebra.simplify.log_expansion import LogExpander
from derive.algebra.simplify.rational_functions import TooBig, is_sum
from derive.algebra.simplify.terms import Term, atom, collect, filled, write
from derive.core import build
from derive.core.programme import Programme
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import replaced, transform
from derive.core.tree import SINGLE, Node, Shape
from derive.solve.by_hand import broken_lines, by_pieces, closed_bounds, matrix_equations, small_systems
from derive.solve.by_hand.plain_conditions import require
from derive.solve.by_hand.provisos import Stuck
from derive.solve.by_hand.rearranging import simplified
from derive.solve.by_hand.scalar_equations import Line, solved
from derive.solve.by_hand.write_up import Derivation, WriteUp, in_words
from derive.solve.outcomes import WORDINGS
from derive.syntax.record_formulas import formula

# An objective that is any longer is not written again in each derivative.
_LONGEST_LABEL = 6


class Optimisation:
    """`objective` has its definitions put in as far as they hold the unknown. `label` is what it is called."""

    def __init__(self, work: WriteUp, objective: Node, is_substituted: bool) -> None:
        self.work, self.algebra, self.provisos = work, work.algebra, work.provisos
        self.objective, self.label = objective, work.search.args[1]
        self.words = WORDINGS[work.search.op]
        self.verb, self.optimum = self.words.optimiser[:-1], self.words.optimiser[:5] + "um"
        self.noun = "the objective"
        self.sign = "positive" if self.words.sign > 0 else "negative"
        # Whether the working of the typed objective's derivative is of use.
        self.is_as_typed = not is_substituted

    def derive(self, takes_logarithm: bool) -> Derivation:
        work, unknown = self.work, self.work.unknown
        if self.objective.op == "norm":
            self.objective, self.label = (build.power(part, build.TWO) for part in (self.objective, self.label))
            self.noun = "the square"
            work.say(f"A norm is {self.words.least} where its square is, so {self.verb} ", self.label, ".")
        if unknown.is_scalar and self.objective.contains("map") and work.derived.free_symbols(work.search):
            with suppress(Stuck):
                return work.finished([broken_lines.at_a_corner(work, self.label, self.objective)])
        if unknown.is_scalar and (bounds := (*work.closed, *work.domain)):
            self._keep_to_one_piece(bounds)
        if unknown.is_scalar and build.entrywise("abs", unknown) in self.objective.walk():
            return work.finished([closed_bounds.thresholded(work, self.objective)])
        work.admit(self.objective)
        if not self.is_as_typed and not takes_logarithm:
            self._substitute()
        self._expand_logarithms(takes_logarithm)
        if unknown.is_scalar and self.provisos.assumed_equations:
            self._by_signs()
        if work.loose_powers(self.objective):
            raise Stuck
        op = "diff" if unknown.is_scalar else "grad"
        first = self._term_by_term(op)
        if unknown.is_scalar:
            return work.finished([self._on_a_line(first)])
        if work.domain or degree(self.objective, named(unknown.name)) > 2:
            raise Stuck
        if small_systems.is_by_entries(self.objective, unknown):
            return work.finished([self._by_entries()])
        return work.finished([self._by_matrices(first)])

    def _keep_to_one_piece(self, bounds: tuple[Node, ...]) -> None:
        """Within the bounds, |x| may be x. The rest of the working is about that formula."""
        own = by_pieces.piece(self.provisos.knowing([*self.provisos.known, *bounds]), self.objective)
        if any(part not in own.walk() for part in by_pieces.kinks(self.objective) if self.provisos.varies(part)):
            form = own if own.op in ("add", "sub") else simplified(self.provisos, own)
            caption = ("For ", *in_words(bounds), ", the objective is")
            self.work.steps.append(Step(caption, self.label, (Link("=", form),), supposes=bounds))
            self.objective = self.label = form
            self.is_as_typed = False

    def _substitute(self) -> None:
        """Shows the objective with the values of an `at`, or the result of an inner search, put in."""
        algebra = self.algebra

        def collected(part: Node) -> Node:
            if part.op == "pow" and part.is_scalar and is_sum(part.args[0]) and algebra.varies(part.args[0]):
                return build.power(write(algebra.by_powers(part.args[0])), part.args[1])
            return part

        if any(value.op == "number" for _, value in self.label.bindings if self.label.op == "at"):
            self.objective = algebra.tidy.visit(self.objective)
        form = transform(self.objective, collected) if self.work.unknown.is_scalar else self.objective
        lines = [self.objective, *[form] * self.provisos.same(self.objective, form)]
        self.work.show(("Written out, the objective is",), self.label, *[Link("=", f) for f in lines])
        self.objective = lines[-1]

    def _expand_logarithms(self, takes_logarithm: bool) -> None:
        work, tidy, expander = self.work, self.algebra.tidy, LogExpander(self.algebra.tidy, self.algebra.varies)
        whole = build.entrywise("log", self.objective) if takes_logarithm else self.objective
        form = tidy.visit(expander.expanded(whole))
        if form is tidy.visit(whole):
            if takes_logarithm:
                raise Stuck
            return
        for test in expander.positive:
            work.restrict(test)
        work.admit(form)
        if not self.provisos.same(whole, form) or not work.is_on_an_interval():
            raise Stuck
        links = [Link("=", form)]
        # Splitting a sum of squares would only make it longer.
        if not any(part.op == "pow" and is_sum(part.args[0]) and self.algebra.varies(part) for part in form.walk()):
            split = write(self.algebra.grouped(self.algebra.multiplied_out(form)))
            links += [Link("=", split)] * (work.unknown.is_scalar and self.provisos.same(split, form))
        caption: Phrase = ("The logarithm of a product is the sum of the logarithms:",)
        if takes_logarithm:
            self.label, self.noun = build.entrywise("log", self.label), "the logarithm"
            caption = (
                f"The logarithm is increasing, so {self.verb} ",
                *(self._name or (self.noun,)),
                " instead:",
            )
        if any(map(self.provisos.varies, self.provisos.asked)):
            work.say("Take ", *in_words(work.plain_domain()), ", where every factor is positive.")
        work.show(caption, self.label, *links)
        self.objective, self.is_as_typed = links[-1].node, False

    def _by_signs(self) -> None:
        """exp(c·t) is one of two things, where c is 1 or −1."""
        algebra, unknown = self.algebra, self.work.unknown
        loops = [part for part in self.objective.walk() if part.op == "fold"]
        for loop, part in ((own, x) for own in loops for x in own.args[2].walk() if x.function == "exp"):
            sign, varying = algebra.split(algebra.tidy.term(part.args[0]))
            c, is_unit = write([sign]), build.compare("=", write([sign.raised(2)]), build.ONE)
            if (
                varying == atom(unknown)
                and c.free
                and self.provisos.holds(build.fold("prod", loop.args[0], loop.args[1], is_unit))
            ):
                cases = formula("(1 + c)/2*exp(t) + (1 - c)/2*exp(-t)", c=c, t=unknown)
                form = write(algebra.multiplied_out(replaced(self.objective, part, algebra.tidy.visit(cases))))
                self.work.show(("Each ", c, " is 1 or −1, so"), self.label, Link("=", form))
                self.objective, self.is_as_typed = form, False
                return

    def _term_by_term(self, op: str) -> Node:
        """The derivative. Terms that the working has just written apart stay apart."""
        if self.is_as_typed or op != "diff":
            return self.work.derivative(op, self.objective)
        return write(self._differentiated(self.algebra.tidy.terms(self.objective)))

    def _differentiated(self, terms: list[Term]) -> list[Term]:
        found = []
        for constant, varying in map(self.algebra.split, terms):
            derivative = self.work.derivative("diff", write([varying]))
            found += [constant.times(part) for part in self.algebra.tidy.terms(derivative)]
        return collect(found)

    def _show_derivative(self, op: str, first: Node) -> Node:
        """Returns the form in which the working leaves the derivative."""
        work = self.work
        steps = work.derived.derivation(build.make(op, self.label, work.unknown)) if self.is_as_typed else ()
        caption = ("Differentiate with respect to ", work.unknown, ":")
        if not steps or steps[-1].start is None:
            work.show(caption, build.make(op, self._subject, work.unknown), Link("=", first))
            return first
        work.say(*caption)
        *earlier, last = steps
        work.steps += earlier
        # A sum over entries would be a detour where the objective is in matrix products.
        links = [link for link in last.links if link.node.contains("reduce") <= self.objective.contains("reduce")]
        links = links if links == list(last.links[: len(links)]) else []
        if links[-1:] == [last.links[-1]] and links[-1].node.free.keys() <= first.free.keys():
            first = links[-1].node
        work.show(last.caption, steps[-1].start, *links, Link("=", first))
        return first

    @property
    def _subject(self) -> Node:
        return self.label if self.algebra.tidy.weight(self.label) <= _LONGEST_LABEL else self.objective

    @property
    def _name(self) -> Phrase:
        """What a sentence calls the objective, if it has a name."""
        inner = self.label.args[0] if self.label.function == "log" else self.label
        return (self.label,) if inner.op == "name" else ()

    def _conclude(self, *reason: str | Node, shape: str = "", is_early: bool = False) -> None:
        shape = shape or f"is strictly {self.words.convex}"
        name = self._name or (self.noun,)
        place = (
            f"it is {self.words.least} where its gradient is zero" if is_early else f"this point is its {self.optimum}"
        )
        # With other unknowns held fixed, nothing is claimed of the whole.
        unknown, searches = self.work.unknown, [own for own in self.work.derived.sheet.places if own.op == "joint"]
        is_partial = any(unknown in own.unknowns and own.unknowns[1:] for own in map(Programme.of, searches))
        self.work.say(*reason, *name, f" {shape}", *(" in ", unknown) * is_partial, f", and {place}.")

    def _on_a_line(self, first: Node) -> Node:
        work = self.work
        # The sign of a derivative settles the matter only on an interval.
        if not work.is_on_an_interval():
            raise Stuck
        first = self._show_derivative("diff", first)
        end = closed_bounds.at_an_end(work, first) if work.closed else None
        return end or closed_bounds.clipped(work, self._stationary_point(first))

    def _stationary_point(self, first: Node) -> Node:
        work, algebra, unknown = self.work, self.algebra, self.work.unknown
        found = solved(algebra, Line(first, build.ZERO))
        work.equations(("Set the derivative to zero, and solve for ", unknown, ":"), found.lines)
        root, *others = work.allowed(found, unknown)
        if others:
            raise Stuck
        spread, factorised = algebra.spread(first), None
        if self.provisos.assumed_equations:
            spread = algebra.tidy.terms(algebra.by_assumptions(write(spread)))
        with suppress(Stuck, TooBig):
            factorised = self._with_one_crossing(algebra.factorised(algebra.with_like_letters(write(spread))))
        work.place(root, first)
        if self._by_second_derivative(first, spread):
            return root
        if factorised is None:
            return self._by_being_alone(first, root)
        if algebra.tidy.visit(factorised) is not algebra.tidy.visit(first):
            start = build.make("diff", self._subject, unknown)
            work.show(("To see its sign, write the derivative as",), start, Link("=", factorised))
        before, after = ("negative", "positive")[:: self.words.sign]
        below, above = (build.compare(relation, unknown, root) for relation in "<>")
        signs = (f"The derivative is {before} for ", below, f" and {after} for ", above, ". So ")
        self._conclude(*signs, shape=f"{self.words.falls} and then {self.words.rises}")
        return root

    def _by_being_alone(self, first: Node, root: Node) -> Node:
        """On an interval, a local optimum is the global one if there is no other stationary point."""
        work, unknown = self.work, self.work.unknown
        there = simplified(self.provisos, self.algebra.at(work.derivative("diff", first), root))
        if self.provisos.side(there) != self.words.sign:
            raise Stuck
        second = build.at(build.make("diff", first, unknown), {unknown: root})
        sign = Link("<>"[self.words.sign > 0], build.ZERO)
        work.show((f"There the second derivative is {self.sign}:",), second, Link("=", there), sign)
        self._conclude("So ", shape=f"has a local {self.optimum} here and no other stationary point")
        return root

    def _by_second_derivative(self, first: Node, spread: list[Term]) -> bool:
        work, algebra, provisos, unknown = self.work, self.algebra, self.provisos, self.work.unknown
        second = write(algebra.spread(write(self._differentiated(spread))))
        forms = [second, algebra.neat(second)]
        if not algebra.varies(forms[1]):
            require(algebra, build.mul(build.number(self.words.sign), forms.pop()), ">")
            forms = [algebra.neat(second)]
        form = next((f for f in forms if not algebra.varies(f) or provisos.side(f) == self.words.sign), None)
        if form is None:
            return False
        given = provisos.knowing(t for t in provisos.known if t not in provisos.asked or provisos.varies(t))
        asked = [test for test in provisos.conditions() if not provisos.varies(test)]
        needed = (", provided that ", *in_words(asked)) if asked and not given.side(form) else ()
        once = build.make("diff", self.label, unknown) if self._subject is self.label else first
        links = Link("=", form), Link("<>"[self.words.sign > 0], build.ZERO)
        work.show((f"The second derivative is {self.sign}", *needed, ":"), build.make("diff", once, unknown), *links)
        self._conclude("So ")
        return True

    def _with_one_crossing(self, derivative: Term) -> Node:
        """The derivative, if all its factors keep their signs but one, which moves the way that an optimum needs."""
        constant, varying = self.algebra.split(derivative)
        changing = [(base, power) for base, power in varying.factors if not self.provisos.side(base)]
        if len(changing) != 1 or changing[0][1] != 1:
            raise Stuck
        crossing, side = changing[0][0], self.words.sign
        for base, power in varying.factors:
            side *= 1 if base is crossing else self.provisos.side(base) ** abs(power)
        trend = self.algebra.factorised(build.mul(write([constant]), self.work.derivative("diff", crossing)))
        fixed, moving = self.algebra.split(trend.scaled(side))
        if not (direction := self.provisos.side(write([moving]))):
            raise Stuck
        require(self.algebra, write([fixed.scaled(direction)]), ">")
        return write([derivative])

    def _by_entries(self) -> Node:
        work, algebra, unknown, sign = self.work, self.algebra, self.work.unknown, self.words.sign
        entries = small_systems.entries(unknown)
        partials = [work.derivative("diff", self.objective, entry) for entry in entries]
        work.say("Take the partial derivatives:")
        for entry, partial in zip(entries, partials):
            work.show((), build.make("diff", self.label, entry), Link("=", partial))
        (answer,) = small_systems.solve(work, ("Set them to zero:",), [Line(part, build.ZERO) for part in partials])
        cells = [algebra.neat(write(algebra.spread(work.derivative("diff", p, e)))) for p in partials for e in entries]
        tests = []
        for order, minor in enumerate(small_systems.leading_minors(algebra, cells, len(entries)), 1):
            require(algebra, build.mul(build.number(sign**order), minor), ">")
            tests.append(build.compare("<>"[sign**order > 0], minor, build.ZERO))
        hessian = Link("=", build.matrix(cells, len(entries)))
        work.show(("The Hessian is constant:",), build.make("hessian", self.label, unknown), hessian)
        opening = "Provided that its leading minors satisfy " if self.provisos.asked else "Its leading minors are "
        joint = ", it is" if self.provisos.asked else ", so it is"
        self._conclude(opening, *in_words(tests), f"{joint} {self.sign} definite. So ")
        return answer

    def _by_matrices(self, gradient: Node) -> Node:
        work, algebra, unknown = self.work, self.algebra, self.work.unknown
        shown = self._show_derivative("grad", gradient)
        lines = [Line(shown, filled("zeros", gradient))]
        if equations := self.provisos.assumed_equations:
            spread = write(algebra.multiplied_out(gradient), gradient)
            if (plain := algebra.by_assumptions(spread)) is not spread:
                lines.append(Line(gradient := plain, lines[0].right, ("as ", *in_words(equations))))
        if weight := self._common_weight(gradient):
            gradient = write(algebra.multiplied_out(build.times(gradient, build.make("inv", weight))), gradient)
            lines.append(
                Line(
                    gradient,
                    lines[0].right,
                    ("multiply on the right by ", algebra.tidy.visit(build.make("inv", weight))),
                )
            )
        try:
            form = matrix_equations.linear_form(algebra, gradient, self.words.sign)
        except Stuck:
            # Sums over entries may come to matrix products.
            lines.append(Line(gradient := simplified(self.provisos, gradient), lines[0].right, ("in matrix form",)))
            form = matrix_equations.linear_form(algebra, gradient, self.words.sign)
        matrix = form.matrix
        require(algebra, write([form.scale.scaled(self.words.sign)]), ">")
        kind = "definite" if matrix.is_scalar else self.provisos.definiteness(matrix)
        if matrix.is_scalar:
            require(algebra, matrix, ">")
        elif not kind:
            if self.provisos.definiteness(build.neg(matrix)):
                raise Stuck
            self.provisos.require(matrix_equations.is_definite(matrix))
        if not kind and not matrix.is_scalar:
            self.provisos.infer(matrix_equations.is_invertible(matrix))
        lines += matrix_equations.solved_linear(algebra, form)
        # The form has been checked, so A⁻¹b will do where the normal form can't cancel a long A against its inverse.
        is_inverted = not matrix.is_scalar and self.provisos.holds(matrix_equations.is_invertible(matrix))
        if not (is_inverted and self.provisos.same(lines[-1].right, form.times(build.make("inv", matrix), form.right))):
            work.place(lines[-1].right, gradient)
        # That the matrix is definite is why it can be inverted, so that comes first.
        if weight and (kind == "" or not form.is_on_left):
            raise Stuck
        if weight:
            product = ("The Hessian is a multiple of the Kronecker product of ", weight, " and ", matrix)
            self._conclude(
                *product, f", and is {self.sign} {kind}. So ", shape=f"is {self.words.convex}", is_early=True
            )
        else:
            self._show_definite(form, kind)
        work.equations(("Set the gradient to zero, and solve for ", unknown, ":"), lines)
        return lines[-1].right

    def _common_weight(self, gradient: Node) -> Node | None:
        """P, if it is definite and the gradient by a matrix is (A·W − B)·P."""
        if not gradient.shape.is_matrix:
            return None
        words = [factors_of(write([term.split_scalars()[1]])) for term in self.algebra.multiplied_out(gradient)]
        last, *others = {word[-1] for word in words} or [gradient]
        is_inside = any(self.work.unknown in word[1:-1] for word in words)
        return last if is_inside and not others and self.provisos.definiteness(last) == "definite" else None

    def _show_definite(self, form: matrix_equations.Linear, kind: str) -> None:
        work, algebra, unknown, matrix = self.work, self.algebra, self.work.unknown, form.matrix
        size = (build.rows if form.is_on_left else build.cols)(unknown)
        hessian = build.mul(matrix, build.make("eye", size)) if matrix.is_scalar else matrix
        hessian = write([form.scale.times(atom(hessian))])
        part = () if unknown.shape.is_column else (f" for each {'column' if form.is_on_left else 'row'} of ", unknown)
        opening = ("The Hessian", *part, " is ", hessian if is_sum(matrix) else algebra.tidy.visit(hessian))
        v = self.provisos.background.new_letter("vuz", Shape(matrix.shape.rows, SINGLE), matrix)
        start = build.times(build.times(build.transpose(v), matrix), v)
        squares = kind and not matrix.is_scalar and matrix_equations.quadratic_form(algebra, matrix, v)
        if not squares or not matrix.contains("matmul", "eye") or not self.provisos.same(start, squares):
            asked = self.provisos.conditions()
            proviso = (" provided that ", *in_words(asked)) if asked else ()
            if kind:
                self._conclude(*opening, f", which is {self.sign} definite", *proviso, ". So ", is_early=True)
            else:
                lead = (". Provided that ", *in_words(asked), ", ") if asked else (". So ",)
                self._conclude(*opening, *lead, is_early=True)
            return
        sheet = work.derived.sheet
        ranks = [
            (free, f" has {said}") for free in matrix.free for said in sheet.properties(free.name) if "rank" in said
        ]
        sign = Link(">", build.ZERO, ranks[0] if ranks else ()) if kind == "definite" else Link(">=", build.ZERO)
        vectors = ("vector ", build.compare("!=", v, build.ZERO) if kind == "definite" else v)
        work.show((*opening, ". For any ", *vectors, ","), start, Link("=", squares), sign)
        shape = "" if kind == "definite" else f"is {self.words.convex}"
        self._conclude(f"So the Hessian is {self.sign} {kind}, ", shape=shape, is_early=True)
