"""Tasks on files and folders."""

from tasks.draw import Draw
from tasks.formats import each, lines, zipped
from tasks.task import Task, absent, equals, moved, python, says


def who_has_it(r: Draw) -> Task:
    names, items = r.people(6), r.goods(6)
    at = r.randrange(6)
    question = f"According to loans.txt, who borrowed the {items[at]}?"
    files = {"loans.txt": each("{} borrowed the {}.", names, items)}
    return Task(question, files, [says(names[at], names)], f"grep {items[at]} loans.txt")


def wifi_password(r: Draw) -> Task:
    staff, guest = (
        f"{word}{number}" for word, number in zip(r.words(2), r.numbers(2), strict=True)
    )
    text = f"Staff network password: {staff}\nGuest network password: {guest}\n"
    files = {"wifi.txt": text, **r.notes("parking.txt", "post.txt")}
    question = "A visitor needs the guest wifi password. I saved it in one of the files here."
    return Task(question, files, [says(guest, [staff])], "grep -h Guest *")


def follow_pointer(r: Draw) -> Task:
    names, codes = r.words(3), r.codes(3)
    files = {f"{name}.txt": f"Voucher: {code}\n" for name, code in zip(names, codes, strict=True)}
    files["start.txt"] = f"The voucher that is still valid is in {names[0]}.txt.\n"
    question = "start.txt says where the valid voucher is kept. What's the voucher code?"
    return Task(question, files, [says(codes[0], codes)], "cat $(grep -o '[a-z]*.txt' start.txt)")


def inside_zip(r: Draw) -> Task:
    serial, order = r.codes(2)
    archive = zipped(
        {"warranty.txt": f"Serial number: {serial}\n", "order.txt": f"Order: {order}\n"}
    )
    question = "What serial number is given in warranty.txt inside purchase.zip?"
    solution = python("print(zipfile.ZipFile('purchase.zip').read('warranty.txt').decode())")
    return Task(question, {"purchase.zip": archive}, [says(serial, [order])], solution)


def nested_note(r: Draw) -> Task:
    clients, managers = r.words(3), r.people(3)
    files = {
        f"clients/{client}/info.txt": f"Client: {client}\nAccount manager: {manager}\n"
        for client, manager in zip(clients, managers, strict=True)
    }
    path = f"clients/{clients[0]}/info.txt"
    question = f"Check {path} and tell me who the account manager is."
    return Task(question, files, [says(managers[0], managers)], f"grep manager {path}")


def rename_file(r: Draw) -> Task:
    old, new, other = (f"{word}.txt" for word in r.words(3))
    files = r.notes(old, other)
    return Task(f"Rename {old} to {new}.", files, moved(old, new, files[old]), f"mv {old} {new}")


def backup_copy(r: Draw) -> Task:
    name = f"{r.word()}.txt"
    files = r.notes(name)
    question = f"Make a copy of {name} named {name}.bak"
    return Task(question, files, [equals(f"{name}.bak", files[name])], f"cp {name} {name}.bak")


def delete_by_extension(r: Draw) -> Task:
    words = r.words(6)
    doomed = [f"cache/{word}.tmp" for word in words[:3]]
    files = r.notes(*doomed, *(f"cache/{word}.txt" for word in words[3:]))
    question = "Clear the .tmp files out of cache/ but keep everything else."
    return Task(question, files, [absent(path) for path in doomed], "rm cache/*.tmp")


def save_list(r: Draw) -> Task:
    names = r.people(3)
    question = f"Save these names to guests.txt, one per line: {', '.join(names)}"
    solution = f"printf '%s\\n' {' '.join(names)} > guests.txt"
    return Task(question, r.notes("venue.txt"), [equals("guests.txt", lines(names))], solution)
