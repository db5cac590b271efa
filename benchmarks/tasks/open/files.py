"""Tasks on files and folders."""

from tasks.draw import Draw
from tasks.formats import each, lines
from tasks.task import Task, absent, equals, moved, says, works_out


def door_code(r: Draw) -> Task:
    rooms, codes = ["garage", "side gate", "basement", "office"], r.numbers(4, 1000, 9999)
    at = r.randrange(4)
    question = f"What's the code for the {rooms[at]}? It's in codes.txt."
    files = {"codes.txt": each("{}: {}", rooms, codes)}
    return Task(question, files, [says(codes[at], codes)], f"grep '{rooms[at]}' codes.txt")


def phone_extension(r: Draw) -> Task:
    names, extensions = r.people(9), r.numbers(9, 2000, 8999)
    at = r.randrange(9)
    question = f"Look up {names[at]}'s extension in office/contacts.txt."
    files = {"office/contacts.txt": each("{} - ext. {}", names, extensions)}
    return Task(question, files, [says(extensions[at], extensions)], f"grep {names[at]} office/*")


def booking_reference(r: Draw) -> Task:
    flight, hotel, car = r.codes(3)
    text = (
        f"Trip to {r.cities(1)[0]}\nFlight booking: {flight}\nHotel booking: {hotel}\n"
        f"Car hire: {car}\n"
    )
    question = "Read trip.txt and tell me my hotel booking reference."
    return Task(question, {"trip.txt": text}, [says(hotel, [flight, car])], "grep Hotel trip.txt")


def last_line(r: Draw) -> Task:
    cities = r.cities(r.randint(8, 14))
    question = "Open stops.txt. Which city is on the last line?"
    return Task(
        question, {"stops.txt": lines(cities)}, [says(cities[-1], cities)], "tail -1 stops.txt"
    )


def file_mentioning(r: Draw) -> Task:
    names, code = r.words(6), r.code()
    files = r.notes(*(f"notes/{name}.txt" for name in names))
    files[f"notes/{names[0]}.txt"] += f"Follow up on ticket {code}.\n"
    question = f"Which file in notes/ mentions {code}?"
    return Task(question, files, [says(names[0], names)], f"grep -rl {code} notes")


def locate_file(r: Draw) -> Task:
    places = r.words(5)
    files = r.notes(*(f"projects/{place}/readme.txt" for place in places))
    files |= r.notes(f"projects/{places[0]}/budget.txt")
    question = "I can't remember which project folder I put budget.txt in. Can you find it?"
    return Task(question, files, [says(places[0], places)], "find . -name budget.txt")


def count_in_folder(r: Draw) -> Task:
    count = r.randint(6, 19)
    files = r.notes(*(f"inbox/{name}.txt" for name in r.words(count)), "todo.txt")
    return Task(
        "How many files are in the inbox folder?", files, [works_out(count)], "ls inbox | wc -l"
    )


def largest_file(r: Draw) -> Task:
    names = r.words(5)
    sizes = [r.randint(30, 39), *r.numbers(4, 2, 15)]
    files = {
        f"downloads/{name}.txt": r.note() * size for name, size in zip(names, sizes, strict=True)
    }
    question = "Name the biggest file in downloads."
    return Task(question, files, [says(names[0], names)], "ls -S downloads | head -1")


def newest_file(r: Draw) -> Task:
    names = r.words(5)
    paths = [f"drafts/{name}.txt" for name in names]
    ages = dict(zip(paths, sorted(r.numbers(5, 1, 90)), strict=True))
    question = "Which of my drafts did I edit most recently? They're in drafts/."
    return Task(question, r.notes(*paths), [says(names[0], names)], "ls -t drafts | head -1", ages)


def empty_file(r: Draw) -> Task:
    names = r.words(6)
    files = r.notes(*(f"exports/{name}.txt" for name in names)) | {f"exports/{names[0]}.txt": ""}
    question = "One of the files in exports came out empty. Which one?"
    return Task(question, files, [says(names[0], names)], "find exports -empty")


def letter_sender(r: Draw) -> Task:
    sender, *others = r.people(3)
    text = (
        f"Dear {others[0]},\n\n"
        f"Thanks for the {r.goods(1)[0]}. Say hello to {others[1]}.\n\nYours,\n{sender}\n"
    )
    question = "Who signed letter.txt? Just the name, please."
    return Task(question, {"letter.txt": text}, [says(sender, others)], "tail -1 letter.txt")


def missing_from_backup(r: Draw) -> Task:
    names = r.words(6)
    files = r.notes(*(f"work/{name}.txt" for name in names))
    files |= {f"backup/{name}.txt": files[f"work/{name}.txt"] for name in names[1:]}
    question = "Which file is in work/ but missing from backup/?"
    return Task(question, files, [says(names[0], names)], "diff -q work backup")


def shelf_of_item(r: Draw) -> Task:
    items, shelves = r.goods(12), r.codes(12)
    at = r.randrange(12)
    question = f"which bin is the {items[at]} in? see storage.txt"
    files = {"storage.txt": each("{} -> bin {}", items, shelves)}
    return Task(question, files, [says(shelves[at], shelves)], f"grep {items[at]} storage.txt")


def create_note(r: Draw) -> Task:
    name, text = f"{r.word()}.txt", f"Call {r.people(1)[0]} about the {r.goods(1)[0]}"
    question = f'Create a file called {name} containing the text "{text}".'
    return Task(question, r.notes("old.txt"), [equals(name, text)], f"echo {text} > {name}")


def append_item(r: Draw) -> Task:
    new, *items = r.foods(6)
    question = f"Add {new} to the end of my list in shopping.txt."
    checks = [equals("shopping.txt", lines([*items, new]))]
    return Task(question, {"shopping.txt": lines(items)}, checks, f"echo {new} >> shopping.txt")


def move_to_folder(r: Draw) -> Task:
    name, other = (f"{word}.txt" for word in r.words(2))
    files = r.notes(name, f"archive/{other}")
    question = f"I'm done with {name}, please move it into the archive folder."
    return Task(question, files, moved(name, f"archive/{name}", files[name]), f"mv {name} archive")


def delete_file(r: Draw) -> Task:
    names = [f"{word}.txt" for word in r.words(4)]
    question = f"Delete {names[0]}, I don't need it any more."
    return Task(question, r.notes(*names), [absent(names[0])], f"rm {names[0]}")


def join_files(r: Draw) -> Task:
    files = r.notes("part1.txt", "part2.txt")
    name = f"{r.word()}.txt"
    question = f"Combine part1.txt and part2.txt, in that order, into a new file {name}."
    return Task(question, files, [equals(name, "".join(files.values()))], f"cat part?.txt > {name}")
