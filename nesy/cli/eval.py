from nesy.cli.shared import (
    AsJson,
    DataPath,
    File,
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
    semantics: SemanticsName = "product",
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Report how well data satisfies each axiom, and where it fails worst."""
    import json

    kb, groundings = load_with_data(file, data)
    theory = kb.compile(semantics_named(semantics, settings))
    require(kb, theory.needs, groundings)
    report = theory(**groundings).report()
    if as_json:
        print(json.dumps(report.to_json(), indent=2))
    else:
        show(report)
