"""Assignments to Python."""

from __future__ import annotations

import ast

from airflow_provider_dts.vbscript.compiler.expressions import ExpressionCompiler
from airflow_provider_dts.vbscript.compiler.scopes import Storage, Variable
from airflow_provider_dts.vbscript.library import Kind
from airflow_provider_dts.vbscript.runtime import appending, calls, operators
from airflow_provider_dts.vbscript.syntax import nodes
from airflow_provider_dts.vbscript.syntax.nodes import Node


class AssignmentCompiler(ExpressionCompiler):
    def _assignment(self, node: nodes.Assign) -> ast.stmt:
        value, kind = self.typed(node.value)
        if node.is_set:
            value = self.py.call(calls.require_object, value)
        return self._assign(node.target, value, node.is_set, kind is not Kind.ANY)

    def _assign(self, target: Node, value: ast.expr, is_set: bool, is_plain: bool = True) -> ast.stmt:
        py = self.py
        if type(target) is nodes.Name:
            return self.write(target, value, is_set, is_plain)
        args: list[Node] = []
        if type(target) is nodes.Call:
            args, target = target.args, target.target
        if type(target) is nodes.Member and not args and not is_set:
            return py.do(py.call(calls.put_member, value, self.owner(target), py.value(target.name)))
        tail = py.tuple(map(self.argument, args)), py.value(is_set)
        if type(target) is nodes.Member:
            return py.do(py.call(calls.put_member, value, self.owner(target), py.value(target.name), *tail))
        if type(target) is nodes.Name and isinstance(found := self.scope.resolve(target.key), Variable):
            if found.storage is Storage.METHOD:
                return py.do(py.method("me", "own_put", value, py.value(target.key), *tail))
            return py.do(py.call(calls.put_item, value, self.callee(found, target), *tail))
        if self.module.vb6 and type(target) is nodes.Name and target.key == "mid" and 2 <= len(args) <= 3:
            return self._assign(args[0], py.call(operators.overwrite, value, *map(self.value, args)), False)
        return py.do(py.call(calls.put_item, value, self.value(target), *tail))

    def _append(self, node: nodes.Assign, held: str) -> ast.stmt:
        """Compile `s = s & ...`. A long string leaves its place for a moment, to grow where it is."""
        py, target = self.py, node.target
        if type(target) is not nodes.Name:
            if self.module.vb6:  # An export has thousands of these, each run once, so compiling is the cost.
                return self._assignment(node)
            return self._if_growing(node, held, self._put_growing(target, held))
        variable, plain = self._text_variable(target), self._assignment(node)
        if not variable:
            return plain
        stores = [self.store(variable, py.value("")), self.store(variable, py.method(held, "joined"))]
        text = self.place(variable)
        is_long = py.compare(py.call(len, text), ast.Gt, py.value(appending.LONG_TEXT))
        return py.when(
            py.all_of([py.has_type(text, str), is_long]), [self._if_growing(node, held, *stores)], [plain]
        )

    def _text_variable(self, name: nodes.Name) -> Variable | None:
        """Return the variable, if it can hold any text, and reading and writing it run no other code."""
        if not isinstance(found := self.scope.resolve(name.key), Variable) or found.is_constant:
            return None
        is_stored = found.storage not in (Storage.OUTSIDE, Storage.METHOD)
        return found if is_stored and found.type_name.lower() in ("", "variant", "string") else None

    def _if_growing(self, node: nodes.Assign, held: str, *statements: ast.stmt) -> ast.stmt:
        py = self.py
        is_growing = py.has_type(py.kept(held, self._growing(node.value)), appending.Growing)
        return py.when(is_growing, statements, [self._assign(node.target, py.name(held), is_set=False)])

    def _growing(self, node: Node) -> ast.expr:
        """Return an expression that gives a `Growing` if it adds text to a long first operand."""
        if type(node) is nodes.Concat:
            parts, _ = self.concat_parts(node)
            if type(node.parts[0]) is nodes.Binary:
                parts[0] = self._growing(node.parts[0])
            return self.py.call(appending.ampersand, *parts)
        if type(node) is nodes.Binary and node.operator == "+":
            return self.py.call(appending.plus, self._growing(node.left), self.value(node.right))
        return self.value(node)

    def _put_growing(self, target: Node, held: str) -> ast.stmt:
        py = self.py
        holder, args = (target.target, target.args) if type(target) is nodes.Call else (target, [])
        if type(holder) is nodes.Member:
            owner, name = self.owner(holder), holder.name
        elif (
            type(holder) is nodes.Name
            and isinstance(found := self.scope.resolve(holder.key), Variable)
            and found.storage is not Storage.METHOD
        ):
            owner, name = self.callee(found, holder), ""
        else:
            return self._assign(target, py.method(held, "joined"), is_set=False)
        arguments = py.tuple(map(self.argument, args))
        return py.do(py.call(appending.put, py.name(held), owner, py.value(name), arguments))
