"""Tasks on prose, pages, logs and code."""

from tasks.draw import Draw
from tasks.formats import each, lines, pdf
from tasks.task import Task, contains, equals, python, resembles, says, works_out


def readme_maintainer(r: Draw) -> Task:
    maintainer, founder = r.people(2)
    text = (
        f"# {r.word().title()}\n\nA small tool for labels.\n\n## People\n\n"
        f"- Founder: {founder}\n- Maintainer: {maintainer}\n"
    )
    question = "Who does README.md name as the maintainer?"
    return Task(
        question, {"README.md": text}, [says(maintainer, [founder])], "grep Maintainer README.md"
    )


def markdown_table_cell(r: Draw) -> Task:
    plans, prices = [word.title() for word in r.words(4)], r.numbers(4)
    text = "# Plans\n\n| Plan | Price per year |\n|---|---|\n" + each("| {} | ${} |", plans, prices)
    at = r.randrange(4)
    question = f"Have a look at pricing.md. What does the {plans[at]} plan cost?"
    return Task(
        question, {"pricing.md": text}, [says(prices[at], prices)], f"grep {plans[at]} pricing.md"
    )


def changelog_release(r: Draw) -> Task:
    versions = sorted(r.versions(4), reverse=True)
    features = r.words(4)
    text = "# Changelog\n\n" + each("## {}\n- Added the {} theme\n", versions, features)
    at = r.randrange(4)
    question = f"According to CHANGELOG.md, which release added the {features[at]} theme?"
    return Task(
        question,
        {"CHANGELOG.md": text},
        [says(versions[at], versions)],
        f"grep -B1 {features[at]} CHANGELOG.md",
    )


def open_checkboxes(r: Draw) -> Task:
    count = r.randint(5, 13)
    marks = r.shuffled([" "] * count + ["x"] * (22 - count))
    files = {"packing.md": "# Packing\n\n" + each("- [{}] {}", marks, r.goods(22))}
    question = "How many items in packing.md are still unchecked?"
    return Task(question, files, [works_out(count)], "grep -cF '[ ]' packing.md")


def minutes_owner(r: Draw) -> Task:
    names, jobs = (
        r.people(4),
        r.shuffled(
            ["book the venue", "order the food", "print the badges", "send the invitations"]
        ),
    )
    text = "# Planning meeting\n\n## Actions\n\n" + each("- {} will {}.", names, jobs)
    at = r.randrange(4)
    question = f"Read minutes.md and tell me who is going to {jobs[at]}."
    return Task(
        question, {"minutes.md": text}, [says(names[at], names)], f"grep '{jobs[at]}' minutes.md"
    )


def recipe_amount(r: Draw) -> Task:
    foods, grams = r.foods(6), r.numbers(6, 20, 480)
    text = (
        "# Stew\n\n## Ingredients\n\n" + each("- {} g {}", grams, foods) + "\nSimmer until soft.\n"
    )
    at = r.randrange(6)
    question = f"How many grams of {foods[at]} go into the stew? The recipe is recipes/stew.md."
    return Task(
        question, {"recipes/stew.md": text}, [says(grams[at], grams)], f"grep {foods[at]} recipes/*"
    )


def html_title(r: Draw) -> Task:
    title, heading, first = (word.title() for word in r.words(3))
    page = (
        f"<html>\n<head><title>{first} {title}</title></head>\n<body>\n"
        f"<p>Ask about our {heading} range.</p>\n</body>\n</html>\n"
    )
    question = "What's the page title of index.html?"
    return Task(
        question,
        {"index.html": page},
        [says(f"{first} {title}", [heading])],
        "grep title index.html",
    )


def html_link(r: Draw) -> Task:
    labels, urls = (
        ["Support", "Careers", "Blog"],
        [f"https://{word}.example/{r.code()}" for word in r.words(3)],
    )
    page = "<nav>\n" + each('  <a href="{}">{}</a>', urls, labels) + "</nav>\n"
    at = r.randrange(3)
    question = f"Where does the {labels[at]} link in site/nav.html point?"
    return Task(
        question,
        {"site/nav.html": page},
        [says(urls[at], urls)],
        f"grep {labels[at]} site/nav.html",
    )


def log_error_job(r: Draw) -> Task:
    jobs, at = r.codes(25), r.randrange(25)
    events = [
        f"ERROR job {job} failed" if job == jobs[at] else f"INFO job {job} done" for job in jobs
    ]
    files = {"worker.log": each("09:{}:00 {}", range(10, 35), events)}
    question = "There's one ERROR in worker.log. Which job was it?"
    return Task(question, files, [says(jobs[at], jobs)], "grep ERROR worker.log")


def access_log_count(r: Draw) -> Task:
    count = r.randint(7, 29)
    statuses = r.shuffled(["404"] * count + ["200"] * (150 - count))
    files = {"logs/access.log": each("GET /{} {}", [r.word() for _ in statuses], statuses)}
    question = "How many requests in logs/access.log got a 404?"
    return Task(question, files, [works_out(count)], "grep -c 404 logs/access.log")


def email_deadline(r: Draw) -> Task:
    sent, due, event = r.dates(3)
    text = (
        f"From: {r.word()}@example.org\nDate: {sent}\nSubject: Your talk\n\n"
        f"The slides are due on {due}.\nThe conference opens on {event}.\n"
    )
    question = "When are the slides due? It's in the email I saved as message.eml."
    return Task(question, {"message.eml": text}, [says(due, [sent, event])], "grep due message.eml")


def code_constant(r: Draw) -> Task:
    names, values = r.shuffled(["MAX_RETRIES", "BATCH_SIZE", "CACHE_SECONDS"]), r.numbers(3)
    at = r.randrange(3)
    files = {"src/limits.py": each("{} = {}", names, values), "src/main.py": "import limits\n"}
    return Task(
        f"What is {names[at]} in src/limits.py?",
        files,
        [says(values[at], values)],
        f"grep {names[at]} src/limits.py",
    )


def pdf_invoice_total(r: Draw) -> Task:
    goods, delivery = r.randint(1000, 8000), r.randint(20, 90)
    text = (
        f"Invoice {r.code()}\nGoods: {goods} EUR\nDelivery: {delivery} EUR\n"
        f"Total due: {goods + delivery} EUR"
    )
    stream = "open('invoice.pdf', 'rb').read().split(b'stream\\n')[1]"
    solution = python(f"print(re.search('Total.*EUR', zlib.decompress({stream}).decode())[0])")
    return Task(
        "What's the total due on invoice.pdf?",
        {"invoice.pdf": pdf(text)},
        [works_out(goods + delivery)],
        solution,
    )


def change_heading(r: Draw) -> Task:
    old, new = (word.title() for word in r.words(2))
    page = f"<html>\n<body>\n<h1>{old}</h1>\n<p>{r.note().strip()}</p>\n</body>\n</html>\n"
    question = f'Change the h1 in about.html so that it says "{new}".'
    checks = [resembles("about.html", page.replace(old, new))]
    return Task(question, {"about.html": page}, checks, f"sed -i s/{old}/{new}/ about.html")


def extract_warnings(r: Draw) -> Task:
    levels = r.shuffled(["WARN"] * 4 + ["INFO"] * 16)
    text = each("{} request {}", levels, r.codes(20))
    checks = [equals("warnings.txt", lines(line for line in text.splitlines() if "WARN" in line))]
    question = "Copy the WARN lines from app.log into warnings.txt."
    return Task(question, {"app.log": text}, checks, "grep WARN app.log > warnings.txt")


def fill_template(r: Draw) -> Task:
    name, city = r.people(1)[0], r.cities(1)[0]
    text = f"Dear NAME,\n\nYour order {r.code()} is on its way to CITY.\n"
    question = (
        f"Fill in template.txt with {name} for NAME and {city} for CITY, and save it as reply.txt."
    )
    checks = [equals("reply.txt", text.replace("NAME", name).replace("CITY", city))]
    solution = f"sed 's/NAME/{name}/; s/CITY/{city}/' template.txt > reply.txt"
    return Task(question, {"template.txt": text}, checks, solution)


def draft_message(r: Draw) -> Task:
    name, item, code = r.people(1)[0], r.goods(1)[0], r.code()
    question = (
        f"Write a short note to {name} saying that the {item} is ready and the "
        f"pickup code is {code}. Save it as note.txt."
    )
    solution = f"echo '{name}, your {item} is ready. Code: {code}' > note.txt"
    return Task(question, {}, [contains("note.txt", [name, item, code])], solution)


def traceback_key(r: Draw) -> Task:
    key, module = r.words(2)
    text = (
        f'Traceback (most recent call last):\n  File "{module}.py", line 8, in <module>\n'
        "    value = settings[name]\n"
    )
    other = r.code()
    files = {"crash.log": f"Starting run {other}\n{text}KeyError: '{key}_id'\nExiting\n"}
    question = "My script died with a KeyError, see crash.log. Which key was missing?"
    return Task(question, files, [says(f"{key}_id")], "grep KeyError crash.log")
