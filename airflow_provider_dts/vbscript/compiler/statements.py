"""Statements to Python."""

from __future__ import annotations

import ast
from functools import partial

from airflow_provider_dts.vbscript.compiler.assignments import AssignmentCompiler
from airflow_provider_dts.vbscript.compiler.expressions import case_rule
from airflow_provider_dts.vbscript.compiler.flow import RESUME_NEXT, LoopPlan, NestedFlow, NumberedFlow
from airflow_provider_dts.vbscript.compiler.python import Builder
from airflow_provider_dts.vbscript.compiler.scopes import Scope, Storage, Variable, unique
from airflow_provider_dts.vbscript.compiler.whole_numbers import counting
from airflow_provider_dts.vbscript.library import Kind
from airflow_provider_dts.vbscript.runtime import arrays, calls, coercion
from airflow_provider_dts.vbscript.runtime.values import EMPTY, INTEGERS, MISSING
from airflow_provider_dts.vbscript.syntax import nodes
from airflow_provider_dts.vbscript.syntax.nodes import Block, Node

NODES_PER_STEP = 6


class StatementCompiler(AssignmentCompiler):
    def __init__(self, py: Builder, scope: Scope) -> None:
        super().__init__(py, scope)
        usage = scope.usage
        unique(usage.labels)
        self.flow = NestedFlow(py, usage.handles_errors)
        if usage.jumps:
            self.flow = NumberedFlow(py, {label.key for label in usage.labels})
        # Each starts as None, since an error or a jump can skip the statement that sets it.
        self.temporaries: set[str] = set()
        self._in_use = 0

    def _temporary(self) -> str:
        """Return a local that is free again after the current statement."""
        self._in_use += 1
        self.temporaries.add(name := f"held{self._in_use}")
        return name

    def _cleared(self, temporary: str) -> ast.stmt:
        return self.py.assign(temporary, self.py.value(None))

    def block(self, body: Block) -> None:
        in_use = self._in_use
        for node in body:
            self.py.line = node.line
            self._statement(node)
            self._in_use = in_use

    def leave_procedure(self) -> ast.stmt:
        result = self.scope.result
        return self.py.node(ast.Return, self.py.name(result.slot) if result else self.py.value(EMPTY))

    def _statement(self, node: Node) -> None:
        py, flow = self.py, self.flow
        match node:
            case nodes.Assign() if nodes.is_append(node):
                flow.step(self._append(node, self._temporary()))
            case nodes.Assign():
                flow.step(self._assignment(node))
            case nodes.CallStatement():
                flow.step(py.do(self.call(node.call)[0]))
            case nodes.Shortcut(appends=True):
                flow.step(py.do(py.call(node.function, self._growing(node.args[0]))))
            case nodes.Shortcut():
                flow.step(py.do(self.value(node)))
            case nodes.If():
                arms = [(one.line, self._test(one), partial(self.block, one.body)) for one in node.branches]
                flow.branch(arms, partial(self.block, node.otherwise))
            case nodes.Select():
                self._select(node)
            case nodes.For():
                self._for(node)
            case nodes.ForEach():
                self._for_each(node)
            case nodes.Loop():
                self._loop(node)
            case nodes.With():
                self._with(node)
            case nodes.Exit(keyword="do" | "for"):
                flow.leave(node.keyword)
            case nodes.Exit():
                flow.step(self.leave_procedure())
            case nodes.ReDim():
                self._redim(node)
            case nodes.Erase():
                flow.step(py.do(py.call(arrays.erase, self.value(node.target))))
            case nodes.OnError():
                self._on_error(node.target)
            case nodes.End():
                flow.step(py.do(py.method("engine", "end")))
            case nodes.Unsupported():
                flow.step(py.do(self.value(node)))
            case nodes.Label() if isinstance(flow, NumberedFlow):
                flow.mark(node.key)
            case nodes.GoTo() if isinstance(flow, NumberedFlow):
                flow.step(*flow.jump(node.target))
            case nodes.Resume() if isinstance(flow, NumberedFlow):
                flow.resume(node.target)

    def _test(self, branch: nodes.Branch) -> ast.expr:
        self.py.line = branch.line
        return self.condition(branch.test)

    def _select(self, node: nodes.Select) -> None:
        py, subject = self.py, self._temporary()
        value = py.call(coercion.value_of, self.value(node.subject))
        self.flow.step(py.assign(subject, py.value(MISSING)), py.assign(subject, value))

        def holds(operator: str, value: Node) -> ast.expr:
            mixed = case_rule(node.subject, value, vb6=self.module.vb6)
            return self.compare(operator, (py.name(subject), Kind.ANY), self.typed(value), mixed)

        def matches(test: nodes.CaseTest) -> ast.expr:
            py.line = test.line
            return py.all_of(
                [holds(test.operator, test.value), *([holds("<=", test.upper)] if test.upper else [])]
            )

        arms = [
            (case.line, py.any_of([matches(test) for test in case.tests]), partial(self.block, case.body))
            for case in node.cases
        ]
        if self.scope.usage.handles_errors:
            # An error in the subject resumes after End Select.
            arms.insert(0, (node.line, py.same(py.name(subject), MISSING), partial(self.block, [])))
        self.flow.branch(arms, partial(self.block, node.otherwise))

    def _plan(self, keyword: str, node: nodes.For | nodes.ForEach | nodes.Loop) -> LoopPlan:
        steps = 1 + sum(1 for _ in nodes.walk(node)) // NODES_PER_STEP
        return LoopPlan(keyword, node.line, steps, partial(self.block, node.body))

    def _for(self, node: nodes.For) -> None:
        py, plan = self.py, self._plan("for", node)
        first, last, step = (self._temporary() for _ in range(3))
        bounds = node.first, node.last, node.step or nodes.Literal(node.line, INTEGERS[1])
        self.flow.step(
            self._cleared(step),
            *(
                py.assign(name, py.call(coercion.to_number, self.value(bound)))
                for name, bound in zip((first, last, step), bounds, strict=True)
            ),
            self.write(node.counter, py.name(first), is_set=False),
        )
        plan.before, following = counting(py, self.value(node.counter), py.name(last), py.name(step))
        plan.advance = [self.write(node.counter, following, is_set=False)]
        self.flow.loop(plan)

    def _for_each(self, node: nodes.ForEach) -> None:
        py, plan = self.py, self._plan("for", node)
        items, item = self._temporary(), self._temporary()

        def fetch() -> list[ast.stmt]:
            current = py.choice(py.same(py.name(item), MISSING), py.value(EMPTY), py.name(item))
            return [py.assign(item, py.call(calls.next_item, py.name(items))), self.write(node.item, current)]

        start = py.assign(items, py.call(calls.iterate, self.value(node.collection)))
        self.flow.step(self._cleared(items), self._cleared(item), start, *fetch())
        plan.before, plan.advance = py.negation(py.same(py.name(item), MISSING)), fetch()
        self.flow.loop(plan)
        self.flow.step(self._cleared(items), self._cleared(item))

    def _loop(self, node: nodes.Loop) -> None:
        py, plan = self.py, self._plan(node.keyword, node)
        if node.test:
            py.line = node.test.line
            test = self.condition(node.test)
            test = py.negation(test) if node.until else test
            plan.before, plan.after = (None, test) if node.tests_last else (test, None)
        self.flow.loop(plan)

    def _with(self, node: nodes.With) -> None:
        py, subject = self.py, self._temporary()
        value = py.call(calls.with_subject, self.value(node.subject))
        self.flow.step(self._cleared(subject), py.assign(subject, value))
        self.with_subjects = (*self.with_subjects, subject)
        self.block(node.body)
        self.with_subjects = self.with_subjects[:-1]
        self.flow.step(self._cleared(subject))

    def array_shape(self, bounds: list[nodes.Bound], type_name: str) -> list[ast.expr]:
        py = self.py
        pairs = [
            py.tuple([self.value(one.lower) if one.lower else py.value(0), self.value(one.upper)])
            for one in bounds
        ]
        element = py.value(None)
        if type_name:
            convert = py.value(self.converter(type_name) or calls.let)
            element = py.call(arrays.ElementType, py.thunk(self.initial(type_name)), convert)
        return [py.tuple(pairs), element]

    def _redim(self, node: nodes.ReDim) -> None:
        py, target = self.py, node.target
        old = self.value(target)
        if type(target) is nodes.Name:
            found = self.scope.resolve(target.key)
            if isinstance(found, Variable) and found.storage is Storage.OUTSIDE:
                old = py.attribute(self.outside_ref(target), "value")
        resized = py.call(
            arrays.redim, old, *self.array_shape(node.bounds, node.type_name), py.value(node.preserve)
        )
        self.flow.step(self._assign(target, resized, is_set=True))

    def _on_error(self, target: str) -> None:
        py, flow = self.py, self.flow
        if target == "-1":
            change = py.assign("failed", py.value(None))
        elif target not in ("next", "0") and isinstance(flow, NumberedFlow):
            change = py.assign("handler", flow.position(target))
        else:
            change = py.assign("handler", py.value(RESUME_NEXT if target == "next" else None))
        flow.step(change, py.do(py.method("engine", "clear_error")))
