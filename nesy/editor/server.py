"""The language server: it translates between the protocol and the front end."""

import asyncio
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path
from pygments import token

from nesy.editor.completion import completions
from nesy.editor.lexer import KBLexer
from nesy.editor.navigation import declaration_of, describe, name_at
from nesy.errors import Diagnostic, KBError
from nesy.language.analysis import Analysis
from nesy.language.source import Source, Span
from nesy.language.tokens import Token
from nesy.tools.formatter import format_source
from nesy.tools.lint import diagnostics

PAUSE = 0.1  # seconds without typing, after which the open files are checked
SEVERITIES = {"error": lsp.DiagnosticSeverity.Error, "warning": lsp.DiagnosticSeverity.Warning}
KINDS = {
    "sort": "Enum", "member": "EnumMember", "param": "Constant", "variable": "Variable", "keyword": "Keyword",
    "axiom": "Property",
}  # fmt: skip
COLOURS = {
    token.Comment: "comment", token.String: "string", token.Number: "number", token.Keyword: "keyword",
    token.Operator: "operator", token.Name.Class: "type", token.Name.Function: "function",
}  # fmt: skip


class KBServer(LanguageServer):
    def __init__(self) -> None:
        super().__init__("nesy", version("nesy"), text_document_sync_kind=lsp.TextDocumentSyncKind.Full)
        self.analyses: dict[str, Analysis] = {}
        self.pending: asyncio.TimerHandle | None = None

    def source(self, uri: str) -> Source:
        text, path = self.workspace.get_text_document(uri).source, _path(uri)
        return Source(text, str(path), path.parent, path) if path else Source(text, uri, Path())

    def analysis(self, uri: str) -> Analysis:
        if uri not in self.analyses:
            self.analyses[uri] = Analysis(self.source(uri), self._read)
        return self.analyses[uri]

    def _read(self, path: Path) -> Source:
        """An included file, as it stands in the editor if it is open there."""
        for document in self.workspace.text_documents.values():
            if _path(document.uri) == path.resolve():
                return self.source(document.uri)
        return Source.read(path)

    def refresh(self) -> None:
        """Any open file may include the one that changed, so all are checked again."""
        self.analyses.clear()
        if self.pending:
            self.pending.cancel()
        self.pending = asyncio.get_running_loop().call_later(PAUSE, self._publish)

    def _publish(self) -> None:
        for document in self.workspace.text_documents.values():
            analysis = self.analysis(document.uri)
            found = [self._diagnostic(each, analysis) for each in diagnostics(analysis)]
            self.text_document_publish_diagnostics(
                lsp.PublishDiagnosticsParams(document.uri, found, document.version)
            )

    def _diagnostic(self, diagnostic: Diagnostic, analysis: Analysis) -> lsp.Diagnostic:
        source, message = analysis.source, f"{diagnostic.message}\n{diagnostic.remedy}".strip()
        if diagnostic.file == source.name:
            start = source.line_starts[diagnostic.line - 1] + diagnostic.column - 1
            span = Span(source, start, start + diagnostic.length)
        else:
            span, message = analysis.library.way_to(diagnostic.file, source), f"{diagnostic.place}: {message}"
        return lsp.Diagnostic(self.range(span), message, SEVERITIES[diagnostic.severity], source="nesy")

    def range(self, span: Span) -> lsp.Range:
        def position(offset: int) -> lsp.Position:
            line, column = span.source.position(offset)
            before = span.source.line(line)[: column - 1]
            return lsp.Position(line - 1, self.workspace.position_codec.client_num_units(before))

        return lsp.Range(position(span.start), position(span.end))

    def offset(self, source: Source, position: lsp.Position) -> int:
        if position.line + 1 >= len(source.line_starts):
            return len(source.text)
        line = source.line(position.line + 1)
        inside = self.workspace.position_codec.position_from_client_units(
            [line + "\n"], lsp.Position(0, position.character)
        )
        return source.line_starts[position.line] + min(inside.character, len(line))

    def name_at(self, uri: str, position: lsp.Position) -> tuple[Analysis, Token | None]:
        analysis = self.analysis(uri)
        return analysis, name_at(analysis, self.offset(analysis.source, position))


def _path(uri: str) -> Path | None:
    path = to_fs_path(uri)
    return Path(path).resolve() if path else None


server = KBServer()


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
def changed(params: Any) -> None:
    server.refresh()


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def closed(params: lsp.DidCloseTextDocumentParams) -> None:
    server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(params.text_document.uri, []))
    server.refresh()


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def hover(params: lsp.HoverParams) -> lsp.Hover | None:
    analysis, name = server.name_at(params.text_document.uri, params.position)
    if name is None or (description := describe(analysis, name)) is None:
        return None
    code, comment = description
    prose = re.sub(r"([\\`*_\[\]<>#!&|~])", r"\\\1", comment)
    markdown = f"```kb\n{code}\n```\n{prose}"
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, markdown), server.range(name))


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    analysis, name = server.name_at(params.text_document.uri, params.position)
    if name is None or (target := declaration_of(analysis, name)) is None:
        return None
    elsewhere = target.source is not analysis.source and target.source.path
    return lsp.Location(elsewhere.as_uri() if elsewhere else params.text_document.uri, server.range(target))


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=["("]))
def complete(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    analysis = server.analysis(params.text_document.uri)
    return [
        lsp.CompletionItem(
            each.text,
            kind=lsp.CompletionItemKind[KINDS.get(each.kind, "Function")],
            detail=each.detail,
            sort_text=f"{rank:08}",
        )
        for rank, each in enumerate(completions(analysis, server.offset(analysis.source, params.position)))
    ]


@server.feature(lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def outline(params: lsp.DocumentSymbolParams) -> list[lsp.DocumentSymbol]:
    analysis = server.analysis(params.text_document.uri)
    return [
        lsp.DocumentSymbol(
            each.name.text,
            lsp.SymbolKind[KINDS.get(each.keyword, "Function")],
            server.range(each),
            server.range(each.name),
            detail=each.keyword,
        )
        for each in analysis.library.statements
        if each.source is analysis.source and each.keyword != "include"
    ]


@server.feature(lsp.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, lsp.SemanticTokensLegend(list(COLOURS.values()), []))
def colours(params: lsp.SemanticTokensParams) -> lsp.SemanticTokens:
    """For editors that read no TextMate grammar. Each token's place is relative to the one before."""
    source = server.source(params.text_document.uri)
    units = server.workspace.position_codec.client_num_units
    data, last, line, column = [], lsp.Position(0, 0), 0, 0
    for _, style, text in KBLexer().get_tokens_unprocessed(source.text):
        colour = next((index for index, family in enumerate(COLOURS) if style in family), None)
        if colour is not None:
            step = column - last.character if line == last.line else column
            data += [line - last.line, step, units(text), colour, 0]
            last = lsp.Position(line, column)
        if "\n" in text:
            line, column = line + text.count("\n"), 0
        column += units(text.rpartition("\n")[2])
    return lsp.SemanticTokens(data)


@server.feature(lsp.TEXT_DOCUMENT_FORMATTING)
def formatting(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit]:
    source = server.source(params.text_document.uri)
    with suppress(KBError):  # the errors are on show already
        if (text := format_source(source)) != source.text:
            return [lsp.TextEdit(server.range(Span(source, 0, len(source.text))), text)]
    return []
