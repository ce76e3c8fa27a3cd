"""The kinds of creature. Any two differ in at least three parts."""

PARTS = ("wings", "fins", "legs", "tail", "horns", "antennae", "ears", "beak", "tusks", "stripes", "spots")

_FAMILIES = {
    "flyer": {
        "griffin": "wings tail beak stripes",
        "wyvern": "wings tail antennae",
        "harpy": "wings legs ears beak spots",
        "sylph": "wings ears stripes",
        "gargoyle": "wings legs tail horns tusks spots",
        "pixie": "wings legs antennae tusks stripes",
        "sprite": "wings tail ears spots",
        "phoenix": "wings antennae beak spots",
        "imp": "wings tusks spots",
        "dragon": "wings tail horns tusks stripes",
    },
    "swimmer": {
        "selkie": "fins ears tusks",
        "kelpie": "fins legs ears beak stripes",
        "naiad": "fins horns stripes",
        "siren": "fins horns beak spots",
        "nixie": "fins tail antennae tusks stripes",
        "triton": "fins legs tail horns",
        "undine": "fins legs antennae tusks spots",
        "kappa": "fins legs tail antennae beak spots",
        "kraken": "fins tail ears beak spots",
        "hydra": "fins tail horns tusks spots",
    },
    "walker": {
        "sphinx": "legs tail ears beak",
        "faun": "legs tail horns beak spots",
        "minotaur": "legs horns tusks",
        "gnome": "legs spots",
        "troll": "legs tail ears tusks spots",
        "goblin": "legs tail antennae tusks",
        "kobold": "legs tail stripes",
        "golem": "legs horns beak stripes",
        "gremlin": "legs antennae beak",
        "yeti": "legs ears tusks stripes",
    },
}

PARTS_OF = {kind: parts.split() for kinds in _FAMILIES.values() for kind, parts in kinds.items()}
FAMILY_OF = {kind: family for family, kinds in _FAMILIES.items() for kind in kinds}
UNSEEN = ("imp", "dragon", "kraken", "hydra", "gremlin", "yeti")
