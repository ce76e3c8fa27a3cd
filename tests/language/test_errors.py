import pickle

import pytest

from nesy.errors import KBError
from nesy.knowledge import load, parse
from tests.language.texts import assert_one_error

HEAD = """sort Image  sort Class = {zebra, "blue+whale", bat}  sort Tool = {bat, saw}  sort Digit = 0..9
param th = 0.5  param minus = -1  func label(Image): Class  func embed(Image): Vector  rel seen(Class)
pred p(Image)  pred isOfClass(Image, Class)  pred shows(Image, Digit)  pred close(Real, Real)
"""
ALL = "axiom a: forall x in Image"

# The text, with § where the caret belongs, and words of the message or the remedy.
CASES = [
    (f"{ALL}: isOfClass(x, §x)", "takes a Class second, but `x` is an Image|`x` is bound on line 4"),
    (f"{ALL}: §isOfClass(x)", "takes 2 arguments, but is given 1|isOfClass(Image, Class)"),
    (f"{ALL}: §p", "takes 1 argument, but is given 0"),
    (f"{ALL}: p(§y)", "unknown name `y`|forall y in Image"),
    (f"{ALL}: §isOfClas(x, zebra)", "Did you mean `isOfClass`?"),
    (f"{ALL}: §tall(x)", "pred tall(Image)"),
    (f"{ALL}: isOfClass(x, §zebar)", "Did you mean `zebra`?"),
    (f"{ALL}: label(x) == §zebar", "Did you mean `zebra`?"),
    (f'{ALL}: isOfClass(x, §"blue whale")', 'not a member of Class|"blue+whale"'),
    (f"{ALL}: isOfClass(x, §saw)", "`saw` is a Tool"),
    (f"{ALL}: isOfClass(x, §0)", "`0` is an Int"),
    (f"{ALL}: shows(x, §10)", "outside Digit|0 to 9"),
    (f"{ALL}: shows(x, §x)", "takes a Digit second"),
    (f"{ALL}: shows(x, §4 / 2)", "is a Real"),
    ("axiom a: p(§-1)", "outside Image"),
    ("axiom a: forall x in §Imag: p(x)", "Did you mean `Image`?"),
    ("axiom a: forall x in §Int: true", "not a sort|range"),
    ("axiom a: forall x in §seen: true", "is a rel, but a sort is expected"),
    ("axiom a: forall x, §x in Image: p(x)", "bound twice"),
    ("axiom a: (forall x in Image: p(x)) and p(§x)", "unknown name `x`"),
    (f"{ALL} where seen(zebra) and §p(x): p(x)", "must be crisp|`p`|> 0.5"),
    (f"def d(x: Image) = p(x) {ALL} where §d(x): p(x)", "must be crisp|`p`"),
    (f"{ALL}: §label(x)", "a formula is expected|is a Class"),
    (f"{ALL}: §seen(zebra) == 1", "a term is expected"),
    (f"{ALL}: §close(p(x), 0.5)", "only inside a comparison"),
    (f"{ALL}: §label(x) < zebra", "only `==` and `!=`"),
    (f"{ALL}: §label(x) + 1 > 0", "takes numbers"),
    (f"{ALL}, d in Digit: x §== d", "cannot compare `x`, an Image, with `d`, a Digit"),
    (f"{ALL}: label(x) §== 1", "cannot compare"),
    (f"{ALL}: §embed(x) > 0", "is a Vector|`cos`"),
    (f"{ALL}: dist(embed(x) §* embed(x), embed(x)) > 0", "a Vector and a Vector"),
    (f"{ALL}: cos(§x, x) > 0", "takes two Vectors"),
    (f"{ALL}: §min(x) > 0", "at least 2 arguments"),
    (f"{ALL}: §size(1) > 0", "one sort"),
    (f"{ALL}: x < §Image", "size(Image)"),
    (f"{ALL}, c = §(true): p(x)", "names a term"),
    ("axiom a: §bat == bat", "ambiguous|Class and of Tool"),
    ("axiom a: forall §diag(c in Class, t in Tool): true", "Class has 3 and Tool has 2"),
    ("axiom a: forall[§alfa = 2] x in Image: p(x)", "Did you mean `alpha`?"),
    ("axiom a: forall[p = §0.5] x in Image: p(x)", "at least 1"),
    ("axiom a: exists[alpha = §0] x in Image: p(x)", "above 0"),
    ("axiom a: forall[p = 2, §p = 3] x in Image: p(x)", "twice"),
    ("axiom a [weight = §-1]: true", "never negative"),
    ("axiom a [weight = §minus]: true", "never negative"),
    ("axiom a [§wieght = 1]: true", "Did you mean `weight`?"),
    ("axiom a [weight = §label]: true", "a number or a param"),
    ("def d(x: Image, §x: Image) = true", "listed twice"),
    ("pred §p(Class)", "already declared on line 3"),
    ("def d = true def §d = false", "already declared|with `or`"),
    ("axiom a: true axiom §a: false", "already declared"),
    ("sort §Real", "built-in"),
    ("sort S = {a, §a}", "listed twice"),
    ("sort S = {§1, 2}", "must be names|0..9"),
    ("sort S = §5..2", "empty|2..5"),
    ("sort S = §0..1.5", "whole numbers"),
    ("func f(Image): §float", "Write `Real`"),
    ("func f(Image): §Bool", "`rel`"),
    ("func f(Class): Tool = {zebra: §sew}", "Did you mean `saw`?"),
    ("func f(Class): Int = {zebra: §1.5}", "not an Int"),
    ("func f(Class): Int = {zebra: 1, §zebra: 2}", "another value"),
    ("func f(Class): Int = {§zebra}", "{argument: value}"),
    ("func f(Class): Vector = §{zebra: 1}", "cannot have a table"),
    ("rel r(Class, Tool) = {§zebra}", "takes 2 arguments, but this row has 1"),
    ("rel r(Digit) = {§12}", "outside Digit"),
    ("rel r(Image) = {§ann}", "Image is open"),
    ("pred q(Class) = §{zebra}", "as a `rel`"),
    ('include §"nowhere.kb"', "cannot find"),
    ('include §"smoker.kb"', "Did you mean `smokers`?"),
    ("include §smokers", 'include "other.kb"'),
    ("axiom a: exists§! x in A: p(x)", "no `exists!`|count(x in Sort: formula) == 1"),
    (f"{ALL}: p(x) §&& p(x)", "`&&`|Write `and`"),
    (f"{ALL}: p(x) §| p(x)", "Write `or`"),
    (f"{ALL}: p(x) §=> p(x)", "Write `->`"),
    (f"{ALL}: p(x) §<=> p(x)", "Write `<->`"),
    (f"{ALL}: p(x) §<- p(x)", "premise first"),
    (f"{ALL}: §!p(x)", "Write `not`"),
    (f"{ALL}: p(x) §AND p(x)", "Write `and`"),
    (f"{ALL}: p(x) §implies p(x)", "Write `->`"),
    (f"{ALL}: §NOT p(x)", "Write `not`"),
    (f"{ALL}: §Not(p(x))", "Write `not`"),
    (f"{ALL}: §if p(x) then p(x)", "premise -> conclusion"),
    (f"{ALL} §if seen(zebra): p(x)", "Write `where`"),
    (f"{ALL}: label(x) §= zebra", "Write `==`"),
    (f"{ALL}: x §** 2 > 0", "x * x"),
    (f"{ALL}: 0 < x §< 3", "do not chain"),
    (f"{ALL}: p(x) <-> p(x) §<-> p(x)", "does not chain"),
    (f"{ALL}: label(x) §in Class", "only binds"),
    (f"{ALL} where x > 0§, x < 3: p(x)", "one formula|with `and`"),
    ("axiom a: forall x in §0..3: p(x)", "name of a sort|sort Digit = 0..9"),
    (f"{ALL}: p(x)§;", "Leave it out"),
    (f"{ALL}§. p(x)", "`:`"),
    (f"{ALL} §p(x)", "expected `where`, `:` or `,`"),
    (f"{ALL}: p(x) §p(x)", "Join formulas"),
    (f"{ALL}: p(x) and§", "expected a formula, but the statement ends"),
    (f"{ALL}: §(p(x) and p(x)", "never closed"),
    (f"{ALL}: p(x)§)", "closes nothing"),
    (f"{ALL}: isOfClass(x, §'zebra')", "double quotes"),
    (f'{ALL}: isOfClass(x, §"zebra)', "not closed"),
    (f"{ALL}: x < §9223372036854775808", "too large"),
    (f"{ALL}: x < §1e999", "too large"),
    ("axiom a: §True", "Write `true`"),
    ("axiom a: forall §x: p(x)", "needs a sort|x in Sort"),
    ("axiom a: §Forall x in Image: p(x)", "Write `forall`"),
    ("axiom a: §for all x in Image: p(x)", "Write `forall`"),
    ("axiom a: §foral x in Image: p(x)", "Did you mean `forall`?"),
    ("axiom§: true", "needs a name"),
    ("§forall x in Image: p(x)", "axiom name:"),
    ("§predicate q(Image)  axiom a: q(0)", "Did you mean `pred`?"),
    ("§axoim a: true", "Did you mean `axiom`?"),
    ("§// a remark", "starts with `#`"),
    ("func f(Image) §-> Class", "func label(Image): Class"),
    ("pred q(x§: Image)", "pred isOfClass(Image, Class)"),
    ("def d(§x) = true", "needs a type"),
    ("param t §== 1", "Write `=`"),
    ("sort S = {a, §def, b}", 'keyword|`"def"`'),
    ("sort S = {blue §whale}", "quote"),
    ("sort S = {a§-b}", "quote"),
    ("sort §in", "keyword"),
    ("sort §Ima\u200bge2", "zero width space"),
]


@pytest.mark.parametrize(("marked", "words"), CASES)
def test_a_fault_gives_one_error_with_its_place_and_a_remedy(marked, words):
    assert_one_error(HEAD, marked, words)


def test_an_error_shows_the_line_and_a_caret_under_the_cause():
    with pytest.raises(KBError) as caught:
        parse("sort 図 pred p(図)\naxiom a:\n\tforall x in 図: p(yy)", name="zoo.kb")
    assert str(caught.value) == (
        "zoo.kb:3:19: error: unknown name `yy`\n"
        "    forall x in 図: p(yy)\n"
        "                      ^^\n"
        "Bind it with `forall yy in 図:`, or declare it."
    )
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_every_error_is_found_in_one_pass_and_none_causes_another():
    text = """sort A = {a b}
              sort B
              pred p(B)
              pred q(C)
              axiom one: forall x in A: p(x) &&
              axiom two: forall x in B: p(y) => q(x) and r(x)
              axiom three: forall x in D: p(x) or p(1, 2)"""
    with pytest.raises(KBError) as caught:
        parse(text)
    assert [error.line for error in caught.value.diagnostics] == [1, 4, 5, 5, 6, 6, 6, 7, 7]


def test_a_message_stays_short_and_sends_no_escape_codes():
    with pytest.raises(KBError) as caught:
        parse("axiom a: " + "true and " * 5000 + '"\x1b[2J"' + " and true" * 5000)
    assert "\x1b" not in str(caught.value)
    assert len(str(caught.value)) < 500


def test_a_missing_file_suggests_the_nearest(tmp_path):
    (tmp_path / "zoo.kb").write_text("")
    with pytest.raises(KBError, match=r"no such file\nDid you mean `zoo.kb`"):
        load(tmp_path / "zo.kb")


def test_a_file_in_another_encoding_is_refused_at_the_first_odd_byte(tmp_path):
    (tmp_path / "old.kb").write_bytes("sort A\nsort Café".encode("cp1252"))
    with pytest.raises(KBError, match=r"old.kb:2:9: error: the file is not UTF-8"):
        load(tmp_path / "old.kb")
