import json
import re
from pathlib import Path

from pygments import token
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename

import nesy.editor
from nesy.editor.lexer import KBLexer
from nesy.language.tokens import BUILTINS, OPERATORS, SYMBOLS
from nesy.logic.spelling import KEYWORDS
from tests.language.texts import SOUND


def test_pygments_finds_the_lexer():
    assert type(get_lexer_by_name("kb")) is type(get_lexer_for_filename("zoo.kb")) is KBLexer


def test_the_lexer_keeps_the_text_and_marks_only_faults():
    pieces = list(KBLexer(stripnl=False).get_tokens(SOUND[0] + "# note\n&&\n"))
    assert "".join(text for _, text in pieces) == SOUND[0] + "# note\n&&\n"
    assert [text for style, text in pieces if style is token.Error] == ["&&"]
    expected = {(token.Keyword, "∀"), (token.Name.Class, "Step"), (token.Comment.Single, "# note")}
    assert expected <= set(pieces)


def test_a_word_is_a_built_in_only_before_brackets():
    styles = [style for style, text in KBLexer().get_tokens("sum(sum in A: sum)") if text == "sum"]
    assert styles == [token.Name.Builtin, token.Name, token.Name]


def test_the_textmate_grammar_knows_every_word_of_the_language():
    grammar = Path(nesy.editor.__file__).with_name("vscode") / "kb.tmLanguage.json"
    rules = json.loads(grammar.read_text(encoding="utf-8"))["patterns"]
    for word in (*KEYWORDS, *OPERATORS, *SYMBOLS, *BUILTINS):
        rule, match = next((rule, found) for rule in rules if (found := re.match(rule["match"], word + "(")))
        assert match[0] == word
        assert not rule.get("name", "").startswith(("variable", "entity")), word
