"""A few dozen nouns in WordNet's own file format, so that nltk reads them as it reads the real thing."""

from collections import defaultdict

import nltk
import pytest

# A sense is its lemmas and, after a slash, a tag. A word's senses rank in the order written.
BROADER = {
    "entity": [],
    "artifact": ["entity"],
    "seal/stamp": ["artifact"],
    "bat/club": ["artifact"],
    "hammer": ["artifact"],
    "abstraction": ["entity"],
    "property": ["abstraction"],
    "colour": ["property"],
    "green": ["colour"],
    "organism": ["entity"],
    "animal": ["organism"],
    "vertebrate": ["animal"],
    "placental": ["vertebrate"],
    "carnivore": ["placental"],
    "feline": ["carnivore"],
    "lion": ["feline"],
    "tiger": ["feline"],
    "canine": ["carnivore"],
    "wolf": ["canine"],
    "fox": ["canine"],
    "aquatic_mammal": ["placental"],
    "seal/animal": ["aquatic_mammal"],
    "sea_lion": ["seal/animal"],
    "killer_whale orca": ["aquatic_mammal"],
    "ungulate": ["placental"],
    "zebra": ["ungulate"],
    "pachyderm": ["placental"],
    "rhinoceros": ["pachyderm", "ungulate"],
    "bat/animal": ["placental"],
    "bird": ["vertebrate"],
    "seabird": ["bird"],
    "gull": ["seabird"],
    "frigate_bird": ["seabird"],
    "duck": ["bird"],
    "cuckoo": ["bird"],
    "roadrunner": ["cuckoo"],
    "clark's_nutcracker": ["bird"],
    "taxonomic_group": ["entity"],
    "geococcyx": ["taxonomic_group"],
}
MEMBERS = {"geococcyx": ["roadrunner"]}
LINE = 120  # bytes: a sense is known by its offset in the file


def write_wordnet(folder):
    folder.mkdir(parents=True)
    offsets = {sense: f"{LINE * position:08}" for position, sense in enumerate(BROADER)}
    index, data = defaultdict(list), []
    for sense, parents in BROADER.items():
        lemmas = sense.partition("/")[0].split()
        pointers = [f"@ {offsets[parent]} n 0000" for parent in parents]
        pointers += [f"%m {offsets[member]} n 0000" for member in MEMBERS.get(sense, [])]
        fields = [offsets[sense], "00 n", f"{len(lemmas):02x}", *(f"{lemma} 0" for lemma in lemmas)]
        data.append(" ".join([*fields, f"{len(pointers):03}", *pointers, f"| a {sense}"]).ljust(LINE - 1))
        for lemma in lemmas:
            index[lemma].append(offsets[sense])
    files = {name: [] for kind in ("noun", "verb", "adj", "adv") for name in (f"index.{kind}", f"{kind}.exc")}
    files |= {"lexnames": ["00 noun.all 1"], "data.adj": [], "data.noun": data, "noun.exc": ["wolves wolf"]}
    files["index.noun"] = [f"{lemma} n {len(at)} 0 {len(at)} 0 {' '.join(at)}" for lemma, at in index.items()]
    for name, lines in files.items():
        (folder / name).write_bytes("".join(f"{line}\n" for line in lines).encode())


@pytest.fixture(scope="session")
def nltk_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nltk_data")
    write_wordnet(folder / "corpora" / "wordnet")
    return folder


@pytest.fixture(autouse=True)
def small_wordnet(nltk_data, monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [str(nltk_data)])
