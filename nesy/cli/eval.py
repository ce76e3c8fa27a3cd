from nesy.cli.shared import (
    AsJson,
    DataPath,
    File,
    Queries,
    SemanticsName,
    Settings,
    load_with_data,
    require,
    semantics_named,
    show,
)


def eval(
    file: File,
    data: DataPath = None,
    queries: Queries = None,
    semantics: SemanticsName = "product",
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Report how well data satisfies each axiom, and where it fails worst; or show the table of a def."""
    import json

    kb, groundings = load_with_data(file, data)
    theory = kb.compile(semantics_named(semantics, settings)).eval()
    if queries:
        from nesy.cli.answers import print_tables, symbols_read

        require(kb, symbols_read(kb, queries), groundings)
        print_tables(kb, "query", {name: theory.query(name, **groundings) for name in queries}, as_json)
        return
    require(kb, theory.needs, groundings)
    report = theory(**groundings).report()
    if as_json:
        print(json.dumps(report.to_json(), indent=2))
    else:
        show(report)
