"""Java: its tokens, its comments, and training on a folder of it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import retaug
from retaug import RetaugError
from retaug.data.formats import java
from retaug.data.formats.layouts import parse_dataset
from retaug.data.sets import habeas, samples
from tests.made_up import write_classes

SOURCE = r'''/* A header. */ package a.b;
/** Parses <b>XMLFiles</b> &amp; {@link a.b.Path paths}.
 * @author Somebody
 * @since 1.2 */
@Marks({"}", Thing.class})
public final class XMLParser2 { // a "remark
    String s = "a // b /* \" ", block = """
        text "with" quotes""";
    char c = '\'', d = '"';
    double MAX_SIZE = 10f + 0xFFL + 1.5e-3 + 0L >>> 1;
    /** Not of a class. */ Object o = Thing.class, größe;
}'''
WORDS = (
    "package a b ; @ marks ( { <string> , thing class } ) public final class xml parser 2 { "
    "string s = <string> , block = <string> ; char c = <char> , d = <char> ; "
    "double max size = <number> + <number> + <number> + <number> > > > <number> ; "
    "object o = thing class , größe ; }"
)
LEXEMES = ("class", "a", "Foo_barBaz", ".", ";", "{", "@", ">>=", '"x y"', "'z'", "1.5f", "import")


def test_tokens_by_hand():
    assert " ".join(java.words(SOURCE)) == WORDS
    parser = next(token for token in java.tokens(SOURCE) if token.word == "parser")
    assert SOURCE[parser.start - 3 : parser.end] == "XMLParser"


@given(st.lists(st.sampled_from(LEXEMES), max_size=500), st.sampled_from(["\n", " /* c */ ", "\t"]))
def test_a_source_and_its_prepared_form_give_one_result(lexemes, space):
    blanked = {'"x y"': '""', "'z'": "'c'", "1.5f": "0"}
    prepared = " ".join(blanked.get(lexeme, lexeme) for lexeme in lexemes[:400])
    source = space.join(lexemes)
    assert java.words(source) == java.words(prepared) == java.words(java.prepared(source))


def test_only_the_first_300_tokens_are_read():
    assert java.words("int aB;" * 1000) == ("int", "a", "b", ";") * 75
    assert java.shortfall("@A(b) " * 80 + SOURCE) and not java.shortfall(SOURCE * 9)


def test_imports_that_would_crowd_out_the_class_are_dropped():
    crowded = SOURCE.replace("a.b;", "a.b;" + "import a.b.C;" * 80, 1)
    assert java.words(crowded) == java.words(java.prepared(crowded)) == java.words(SOURCE)
    assert "import" in java.words("import a.b.C;" * 20 + SOURCE * 9)


def test_a_table_of_tokens_is_no_source():
    with pytest.raises(RetaugError, match="eclipse_workspace"):
        java.checked("class\tTokenNameclass\t\n{\tTokenNameLBRACE\t\n")


@pytest.mark.parametrize(
    ("source", "comment"),
    [
        (SOURCE, "parses xml files a b path paths"),
        ("/** Outer. */ class A { /** Inner. */ static class B {} }", "inner"),
        ("/** Outer. */ class A { static class B {} }", "outer"),
        ("/** An interface. */ interface A { class B {} }", ""),
        ("/** Licensed to the Foundation. */ class A {}", ""),
        ("/// Old.\nint a;\n/// Sorts [lists](x.html)\n/// fast.\nclass A {}", "sorts lists fast"),
        ("/** Sorts. */\n////////\nclass A {}", "sorts"),
        ("/** Maps URLs to userIDs. */ class A {}", "maps urls to user ids"),
        ("/** @author Somebody */ class A {}", ""),
        ("/**\n * @author Somebody\n * Sorts, by a@b.c */ class A {}", "sorts by a b c"),
        ("/** " + "word " * 40 + "*/ class A {}", " ".join(["word"] * 25)),
    ],
)
def test_the_comment_is_the_last_javadoc_before_a_class(source, comment):
    assert java.comment(source) == comment


@pytest.mark.parametrize("source", ["", "Dear reader, hello.", "// only { a comment ;"])
def test_what_is_not_java_is_refused(source):
    with pytest.raises(RetaugError, match="not Java"):
        java.checked(source)


def test_any_line_ending_and_a_byte_order_mark_give_the_clean_result():
    assert java.checked("\ufeff" + SOURCE.replace("\n", "\r\n")) == SOURCE
    assert java.checked(SOURCE.replace("\n", "\r")) == SOURCE


def test_a_folder_gives_its_pairs_and_says_what_it_skipped(tmp_path):
    folder = write_classes(tmp_path / "project")
    (folder / "Bare.java").write_text("class Bare {}")
    (folder / "Old.JAVA").write_bytes("/** Größe. */ class Old {}".encode("cp1252"))
    for n in range(60):
        (folder / f"notes{n}.csv").write_text("a,b")
    parsed = parse_dataset(folder, retaug.TableOptions())
    first = parsed.examples[0]
    assert (first.id, first.targets) == ("src/BreadReader.java", ("reads a file",))
    assert first.input == "public class BreadReader { int bread = 0 ; }"
    assert [(where, reason[:12]) for where, reason in parsed.skipped] == [
        ("Bare.java", "no Javadoc d"),
        ("Old.JAVA", "Old.JAVA is "),
    ]
    told = parse_dataset(folder, retaug.TableOptions(encoding="cp1252"))
    assert ("größe",) in [example.targets for example in told.examples]


def test_a_model_learns_a_projects_comments(tmp_path, monkeypatch):
    folder = write_classes(tmp_path / "project")
    model = retaug.train(folder, "icr-weighted", epochs=4)
    assert model.card.started_from == "habeas/icr-weighted"
    explanation = model.explain("class MapWriter { int map = 1; }")
    assert explanation.output == "writes a file" and explanation.regions.shape == (
        3,
        len(explanation.source),
    )
    assert model.example(explanation.neighbors[0].id).name.endswith("Writer")
    assert retaug.evaluate(model) == model.scores


def test_the_corpus_has_its_split_and_its_repeated_comments(datasets):
    corpus = habeas.read()
    assert [len(s) for s in (corpus.train, corpus.validation, corpus.test)] == [4749, 617, 588]
    assert (~corpus.unseen).sum() == 97
    for example in corpus.test[::20]:
        assert java.words(java.laid_out(example.input)) == java.words(example.input)


def test_comments_in_the_source_never_reach_the_model_and_markup_stays_text():
    model, source = retaug.load("habeas/icr-weighted"), samples.sample("cache")
    plain = model.explain(samples.class_path("cache"))
    marked = model.explain(f"/** <script>Tests the parser.</script> */\r\n{source}")
    assert marked.probabilities == plain.probabilities and marked.neighbors == plain.neighbors
    assert "<script>Tests" not in retaug.plots.to_html(marked, model)
