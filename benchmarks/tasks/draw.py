"""Names and values drawn from a seed, so that no answer can be guessed."""

import random
from datetime import date, timedelta

# The lists share no word, and none holds a word that an answer is likely to use in passing.
PEOPLE = """
Amara Bruno Carmen Dmitri Elena Farid Greta Hiro Ines Jonas Keiko Lars Mirela Nadia Omar Priya
Quentin Rosa Stefan Tariq Ulla Viktor Wanda Ximena Yusuf Zofia Anders Bianca Chidi Dalia
"""
CITIES = """
Lisbon Oslo Nairobi Osaka Denver Quito Lyon Perth Dublin Krakow Hanoi Calgary Porto Zagreb Tunis
Bergen Cusco Riga Seville Tampere Accra Busan Ghent Malmo
"""
WORDS = """
amber aspen badger basalt birch bison canyon cedar cobalt comet coral cypress dune ember falcon
fern fjord garnet glacier harbor hazel heron indigo jasper juniper kestrel lagoon lotus maple
meadow nebula onyx orchid otter pebble quartz raven saffron sequoia tundra walnut willow zephyr
"""
GOODS = """
kettle lamp stapler backpack blender notebook headset tripod mug blanket toaster umbrella
keyboard candle bucket ladder pillow helmet wallet hammer scarf skillet compass thermos
"""
FOODS = """
rice lentils butter honey yogurt spinach garlic oats vinegar cheese celery ginger tofu pasta
cocoa basil mustard broccoli cinnamon barley
"""


class Draw(random.Random):
    """Each method that takes a count gives that many different values."""

    def people(self, count: int) -> list[str]:
        return self.sample(PEOPLE.split(), count)

    def cities(self, count: int) -> list[str]:
        return self.sample(CITIES.split(), count)

    def words(self, count: int) -> list[str]:
        return self.sample(WORDS.split(), count)

    def goods(self, count: int) -> list[str]:
        return self.sample(GOODS.split(), count)

    def foods(self, count: int) -> list[str]:
        return self.sample(FOODS.split(), count)

    def numbers(self, count: int, low: int = 100, high: int = 999) -> list[int]:
        return self.sample(range(low, high + 1), count)

    def codes(self, count: int) -> list[str]:
        prefix = "".join(self.sample("BCDFGHKMPRTVWXZ", 2))
        return [f"{prefix}{number}" for number in self.numbers(count, 1000, 9999)]

    def versions(self, count: int) -> list[str]:
        minors = self.numbers(count, 10, 49)
        return [f"{self.randint(1, 9)}.{minor}.{self.randint(0, 9)}" for minor in minors]

    def dates(self, count: int) -> list[str]:
        """In order, earliest first."""
        days = sorted(self.numbers(count, 0, 364))
        return [str(date(2025, 1, 1) + timedelta(day)) for day in days]

    def word(self) -> str:
        return self.words(1)[0]

    def code(self) -> str:
        return self.codes(1)[0]

    def note(self) -> str:
        """A line of filler that differs from file to file."""
        person, city, item = self.people(1)[0], self.cities(1)[0], self.goods(1)[0]
        return f"{person} {self.choice(['sent', 'took', 'returned'])} the {item} to {city}.\n"

    def notes(self, *paths: str) -> dict[str, str]:
        return {path: self.note() + self.note() for path in paths}

    def shuffled(self, items: list[str]) -> list[str]:
        return self.sample(items, len(items))
