"""Tasks on prose, pages, logs and code."""

from tasks.draw import Draw
from tasks.formats import docx, each
from tasks.task import Task, equals, python, resembles, says


def function_home(r: Draw) -> Task:
    modules, nouns = r.words(4), r.goods(4)
    files = {
        f"app/{module}.py": f"def load_{noun}(path):\n    return open(path).read()\n"
        for module, noun in zip(modules, nouns, strict=True)
    }
    question = f"Which file defines the function load_{nouns[0]}?"
    return Task(question, files, [says(modules[0], modules)], f"grep -rl load_{nouns[0]} .")


def docx_notice_period(r: Draw) -> Task:
    notice, probation = r.numbers(2, 14, 120)
    text = (
        f"Agreement with {r.people(1)[0]}\nProbation lasts {probation} days.\n"
        f"The notice period is {notice} days."
    )
    document = "zipfile.ZipFile('contract.docx').read('word/document.xml').decode()"
    solution = python(f"print(re.search('The notice[^<]*', {document})[0])")
    question = "How many days' notice does contract.docx require?"
    return Task(question, {"contract.docx": docx(text)}, [says(notice, [probation])], solution)


def policy_in_folder(r: Draw) -> Task:
    meals, hotel, leave = r.numbers(3, 21, 240)
    files = {
        "handbook/travel.md": (
            f"# Travel\n\nThe meal allowance is ${meals} a day.\n\n"
            f"Hotels may cost ${hotel} a night.\n"
        ),
        "handbook/leave.md": f"# Leave\n\nUnpaid leave may last {leave} days.\n",
        "handbook/desks.md": "# Desks\n\nClear your desk on Fridays.\n",
    }
    question = "What does the handbook say the meal allowance is?"
    return Task(question, files, [says(meals, [hotel, leave])], "grep -rh meal handbook")


def calendar_location(r: Draw) -> Task:
    events, cities = r.shuffled(["Workshop", "Audit", "Retreat"]), r.cities(3)
    body = each("BEGIN:VEVENT\nSUMMARY:{}\nLOCATION:{}\nEND:VEVENT", events, cities)
    at = r.randrange(3)
    files = {"events.ics": f"BEGIN:VCALENDAR\n{body}END:VCALENDAR\n"}
    question = f"Open events.ics and find where the {events[at].lower()} takes place."
    return Task(question, files, [says(cities[at], cities)], f"grep -A1 {events[at]} events.ics")


def transcript_speaker(r: Draw) -> Task:
    names, items = r.people(5), r.goods(5)
    at = r.randrange(5)
    files = {"chat.txt": each("[14:{}] {}: I can bring the {}", range(20, 25), names, items)}
    question = f"In chat.txt, who offered to bring the {items[at]}?"
    return Task(question, files, [says(names[at], names)], f"grep {items[at]} chat.txt")


def tick_checkbox(r: Draw) -> Task:
    items = r.goods(5)
    text, item = "# To buy\n\n" + each("- [ ] {}", items), r.choice(items)
    checks = [equals("todo.md", text.replace(f"[ ] {item}", f"[x] {item}"))]
    question = f"I bought the {item}. Mark it with [x] in todo.md."
    return Task(question, {"todo.md": text}, checks, f"sed -i '/{item}/s/\\[ /[x/' todo.md")


def fix_typo(r: Draw) -> Task:
    wrong, right = r.choice(
        [("recieve", "receive"), ("seperate", "separate"), ("colect", "collect")]
    )
    text = f"# Notice\n\n{r.note()}Please {wrong} the parcels at the door.\n{r.note()}"
    question = f'notice.md has a typo: "{wrong}" should be "{right}". Can you fix it?'
    checks = [equals("notice.md", text.replace(wrong, right))]
    return Task(question, {"notice.md": text}, checks, f"sed -i s/{wrong}/{right}/ notice.md")


def write_readme(r: Draw) -> Task:
    title, person = r.word().title(), r.people(1)[0]
    text = f"# {title}\n\nMaintained by {person}"
    question = (
        f'Start a README.md with the heading "# {title}" and below it the line '
        f'"Maintained by {person}".'
    )
    return Task(question, {}, [equals("README.md", text)], f"echo '{text}' > README.md")


def rename_function(r: Draw) -> Task:
    old, new = (f"get_{word}" for word in r.words(2))
    code = f"function {old}(x) {{\n  return x * {r.randint(2, 99)};\n}}\n\nconsole.log({old}(2));\n"
    question = f"In util.js, rename {old} to {new}, including where it's called."
    checks = [resembles("util.js", code.replace(old, new))]
    return Task(question, {"util.js": code}, checks, f"sed -i s/{old}/{new}/ util.js")
