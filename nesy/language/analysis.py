"""Runs the whole front end on a text, and keeps what the commands and the editor ask about."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from nesy.collector import collector_paused
from nesy.errors import Diagnostic, KBError
from nesy.language import forms, syntax, types
from nesy.language.formulas import Checker
from nesy.language.includes import Library, Reader
from nesy.language.members import with_members
from nesy.language.quantifiers import check_options
from nesy.language.repeats import settle
from nesy.language.scope import Scope
from nesy.language.signature import Signature
from nesy.language.source import Faults, GiveUp, Source
from nesy.language.tokens import plain_text
from nesy.logic.declarations import Axiom, Declarations, Definition
from nesy.logic.symbols import Sort
from nesy.logic.tree import Formula, Term
from nesy.recursion import deep_recursion


class Analysis:
    """All that is known of a text, sound or not.

    `members` are the data's names for some sorts. `base` takes the place of the text's includes.
    """

    def __init__(
        self,
        source: Source,
        read: Reader = Source.read,
        members: Mapping[str, Sequence[str]] | None = None,
        base: Source | None = None,
    ) -> None:
        self.source = source
        self.faults = Faults()
        self.library = Library(self.faults, read)
        self.signature = Signature(self.faults)
        self.checker = Checker(self.signature)
        self.definitions: dict[str, Definition] = {}
        self.axioms: dict[str, Axiom] = {}
        with suppress(GiveUp), deep_recursion(), collector_paused():
            self._run(self._settle(members or {}, base))

    @property
    def errors(self) -> list[Diagnostic]:
        """File by file, from the top."""
        files = {source.name: rank for rank, source in enumerate(self.library.included)}
        return sorted(self.faults.found, key=lambda each: (files.get(each.file, 0), each.line, each.column))

    def declarations(self) -> Declarations:
        if self.faults.found:
            raise KBError(self.errors)
        signature = self.signature
        return Declarations(
            signature.sorts, signature.params, signature.symbols, self.definitions, self.axioms
        )

    def _settle(
        self, members: Mapping[str, Sequence[str]], base: Source | None
    ) -> dict[str, syntax.Statement]:
        if base:
            self.library.extend(base, self.source)
        else:
            self.library.add(self.source)
        declared = settle(self.library)
        for statement in self.library.statements:
            if statement.source is base and statement.keyword == "param":
                declared[statement.name.value] = statement
        for name, names in members.items():
            if isinstance(sort := declared.get(name), syntax.SortStatement):
                with self.faults.collecting():
                    declared[name] = with_members(sort, names, self.faults)
        return declared

    def _run(self, declared: dict[str, syntax.Statement]) -> None:
        self.checker.expander.allowance += self.library.size
        self.signature.declare(declared, self.library.complete)
        for statement in self.library.statements:
            self.checker.expander.begin(statement)
            with self.faults.collecting():
                name = statement.name.value
                if isinstance(statement, syntax.DefStatement) and declared[name] is statement:
                    self.definitions[name] = self._definition(statement)
                elif isinstance(statement, syntax.AxiomStatement):
                    self.axioms[name] = self._axiom(statement)

    def _definition(self, statement: syntax.DefStatement) -> Definition:
        template = self.checker.expander.template(statement, statement.name)
        name, diagonals = statement.name, tuple(template.effects.diagonals)
        if not all(isinstance(type, Sort) for type in template.types):
            return Definition(name.value, None, None, diagonals, name.place)
        if forms.is_learned_count(template.body):
            return Definition(name.value, template.parameters, None, diagonals, name.place)
        assert isinstance(template.body, Formula | Term)
        return Definition(name.value, template.parameters, template.body, diagonals, name.place)

    def _axiom(self, statement: syntax.AxiomStatement) -> Axiom:
        weight = check_options(statement.options, ("weight",), self.signature).get("weight", types.number(1))
        scope = Scope()
        formula = self.checker.formula(statement.body, scope)
        name, diagonals = statement.name, tuple(scope.effects.diagonals)
        text = plain_text(statement.body)
        return Axiom(name.value, formula, weight, diagonals, text, name.place, statement.silenced)
