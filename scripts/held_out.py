"""The sets' own queries, for judging the scorer's weights. Nothing is fitted on these."""

from collections.abc import Iterator
from pathlib import Path

from scripts.trials import Photo, Trial, first, photos, shown, some_brands


def _untaught(taught: list[Photo], asked: list[Photo]) -> list[Photo]:
    known = set().union(*map(shown, taught))
    return [photo for photo in asked if shown(photo) and known.isdisjoint(shown(photo))]


def trials(data: Path) -> Iterator[tuple[str, Trial]]:
    """By the titles of their rows. Trials that share a title are judged together."""
    names = "signs", "marks", "logos", "products", "buildings", "brands", "shelves"
    own, asked = (
        {name: photos(data / name / f"{part}.csv") for name in names} for part in ("reference", "query")
    )
    catalogue, strangers = photos(data / "products/catalogue.csv"), photos(data / "unrelated/query.csv")[::5]
    yield "signs", Trial("signs", own["signs"], asked["signs"])
    yield "signs-untaught", Trial("signs", own["signs"][::2], _untaught(own["signs"][::2], asked["signs"]))
    yield "marks", Trial("marks", own["marks"], asked["marks"])
    yield "catalogue", Trial("products", catalogue, asked["products"] + strangers[::2])
    half = first(catalogue, 1, 2)
    yield "catalogue-untaught", Trial("products", half, _untaught(half, asked["products"]))
    yield "buildings", Trial("buildings", own["buildings"], asked["buildings"] + strangers)
    yield "first-logos", Trial("logos", first(own["logos"], 1), asked["logos"] + strangers)
    yield "brands", Trial("brands", own["brands"], asked["brands"] + strangers)
    yield "logos", Trial("logos", own["logos"], asked["logos"] + strangers, trained=True)
    yield "shelves", Trial("shelves", own["shelves"], asked["shelves"])
    for name, source, pool in (
        ("one-building", "buildings", own["buildings"]),
        ("one-carton", "products", catalogue),
    ):
        for one in pool[1::4]:
            yield name, Trial(source, [one], _untaught([one], pool))
    yield "products", Trial("products", own["products"], asked["products"] + strangers[::2], trained=True)
    # The network is slow, so it gets fewer references and photos.
    lone, half_logos, logos = first(own["logos"], 1), first(own["logos"], 1, 2), asked["brands"][::2]
    for title, source, taught, queries in (
        ("some-brands", "brands", some_brands(own["brands"], lone, 8), logos + strangers[::2]),
        ("some-first-logos", "logos", lone, logos + strangers[::2]),
        ("some-first-logos-untaught", "logos", half_logos, _untaught(half_logos, logos)),
        ("some-catalogue", "products", catalogue, asked["products"]),
        ("some-catalogue-untaught", "products", half, _untaught(half, asked["products"])),
    ):
        yield title, Trial(source, taught, queries, network=len(queries))
