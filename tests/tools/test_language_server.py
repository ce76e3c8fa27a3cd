import asyncio
import sys

import pytest
from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

BASE = """sort Image
sort Class = {zebra, "😀"}
sort Tool = {saw}
# Whether the image shows the class.
pred isOfClass(Image, Class)
"""
TEXT = 'include "base.kb"\naxiom a: forall x in Image: isOfClass(x, "😀") <-> not isOfClass(x, zebra)\n'


class Editor:
    """A real client, talking to `nesy lsp` in a process of its own."""

    def __init__(self, folder):
        self.folder, self.published, self.version = folder, {}, 0
        self.wait = asyncio.new_event_loop().run_until_complete
        self.client = LanguageClient("test", "1")
        self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self._note(params))
        self.wait(self.client.start_io(sys.executable, "-m", "nesy.cli", "lsp"))
        self.ask("initialize", lsp.InitializeParams(lsp.ClientCapabilities()))

    def _note(self, params):
        self.published[params.uri] = params.diagnostics

    def ask(self, method, params):
        return self.wait(asyncio.wait_for(getattr(self.client, f"{method}_async")(params), 20))

    def document(self, name="top"):
        return lsp.TextDocumentIdentifier((self.folder / f"{name}.kb").as_uri())

    def type(self, text, name="top"):
        """Replaces a file's text in the editor, and gives the diagnostics of the top file."""
        uri, self.version = self.document(name).uri, self.version + 1
        opened = uri in self.published

        async def send():
            if opened:
                change = lsp.TextDocumentContentChangeWholeDocument(text)
                versioned = lsp.VersionedTextDocumentIdentifier(self.version, uri)
                self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(versioned, [change]))
            else:
                item = lsp.TextDocumentItem(uri, "kb", self.version, text)
                self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
            self.published = dict.fromkeys([*self.published, uri])
            while None in self.published.values():
                await asyncio.sleep(0.01)

        self.wait(asyncio.wait_for(send(), 20))
        return self.published[self.document().uri]

    def at(self, method, params, text, before):
        """Asks about the place in `text` where `before` ends."""
        self.type(text)
        *above, line = text[: text.index(before) + len(before)].split("\n")
        position = lsp.Position(len(above), len(line.encode("utf-16-le")) // 2)
        return self.ask(f"text_document_{method}", params(self.document(), position))


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my project")
    (folder / "base.kb").write_text(BASE, encoding="utf-8")
    editor = Editor(folder)
    yield editor

    async def leave():
        await editor.client.shutdown_async(None)
        editor.client.exit(None)
        await editor.client.stop()

    editor.wait(leave())


def test_diagnostics_follow_the_typing_in_utf16_columns(editor):
    assert not editor.type(TEXT)
    (error,) = editor.type(TEXT.replace("zebra", "zebar"))
    assert "Did you mean `zebra`?" in error.message
    assert error.range == lsp.Range(lsp.Position(1, 68), lsp.Position(1, 73))
    (warning,) = editor.type(TEXT + "param spare = 1")
    assert warning.severity == lsp.DiagnosticSeverity.Warning


def test_an_unsaved_error_in_an_included_file_shows_at_the_include(editor):
    editor.type(TEXT)
    (error,) = editor.type(BASE + "pred q(Nothing)", name="base")
    assert (error.range.start, "base.kb:6:8" in error.message) == (lsp.Position(0, 8), True)
    assert not editor.type(BASE, name="base")


@pytest.mark.parametrize(
    ("before", "shown"),
    [
        ("not isOf", "```kb\npred isOfClass(Image, Class)\n```\nWhether the image shows the class."),
        ("not isOfClass(x", "```kb\nx in Image\n```\n"),
        ("zeb", "```kb\nzebra\n```\nA member of Class."),
    ],
)
def test_hover(editor, before, shown):
    assert editor.at("hover", lsp.HoverParams, TEXT, before).contents.value == shown


@pytest.mark.parametrize(
    ("before", "file", "place"),
    [("not isOf", "base", (4, 5)), ("not isOfClass(x", "top", (1, 16)), ('"ba', "base", (0, 0))],
)
def test_go_to_definition(editor, before, file, place):
    location = editor.at("definition", lsp.DefinitionParams, TEXT, before)
    assert (location.uri, location.range.start) == (editor.document(file).uri, lsp.Position(*place))


def test_completion_in_an_unfinished_statement(editor):
    def offered(typed):
        items = editor.at("completion", lsp.CompletionParams, TEXT + typed, typed)
        return [item.label for item in items]

    assert offered("axiom b: exists y in I") == ["Image", "Class", "Tool"]
    labels = offered("axiom b: exists y, z in Image, c = zebra: isOfClass(y, ")
    assert labels[:6] == ["y", "z", "c", "zebra", '"😀"', "isOfClass"]
    assert "saw" not in labels
    assert "axiom" in offered("sort Fresh\nax")
    assert offered("axiom b: forall[p = 2, ") == ["p", "alpha", "sample"]
    labels = offered("axiom b: count(y, z in Image where ")
    assert labels[:2] == ["y", "z"] and {"count", "sum", "mean", "if", "soft"} <= set(labels)


def test_hover_and_definition_in_totals_and_recursive_defs(editor):
    text = TEXT + "def far(y: Image) = count(z in Image: z < y) > 2 or far(y + 1)"
    assert "how many tuples" in editor.at("hover", lsp.HoverParams, text, "= cou").contents.value
    assert "z in Image" in editor.at("hover", lsp.HoverParams, text, "Image: z").contents.value
    start = editor.at("definition", lsp.DefinitionParams, text, "or fa").range.start
    assert start == lsp.Position(TEXT.count("\n"), 4)


def test_formatting_and_the_outline(editor):
    editor.type("sort  A\r\npred p( A )")
    params = lsp.DocumentFormattingParams(editor.document(), lsp.FormattingOptions(4, True))
    (edit,) = editor.ask("text_document_formatting", params)
    assert (edit.new_text, edit.range.end) == ("sort A\npred p(A)\n", lsp.Position(1, 11))
    symbols = editor.ask("text_document_document_symbol", lsp.DocumentSymbolParams(editor.document()))
    assert [symbol.name for symbol in symbols] == ["A", "p"]
    editor.type("sort")
    assert not editor.ask("text_document_formatting", params)


def test_colours(editor):
    editor.type('sort A = {"😀", "b"}\n  # c')
    tokens = editor.ask(
        "text_document_semantic_tokens_full", lsp.SemanticTokensParams(editor.document())
    ).data
    places = [tuple(tokens[start : start + 3]) for start in range(0, len(tokens), 5)]
    assert places == [(0, 0, 4), (0, 5, 1), (0, 2, 1), (0, 3, 4), (0, 6, 3), (1, 2, 3)]
