"""Tasks on tables and settings."""

from tasks.draw import Draw
from tasks.formats import each, lines, table
from tasks.task import Task, has_lines, resembles, says, works_out


def csv_top_row(r: Draw) -> Task:
    names, scores = r.people(8), r.numbers(8)
    files = {"scores.csv": table("player,score", names, scores)}
    best = names[scores.index(max(scores))]
    solution = "sort -t, -k2 -rn scores.csv | head -1"
    return Task("Who has the highest score in scores.csv?", files, [says(best, names)], solution)


def csv_average(r: Draw) -> Task:
    mean, offsets = r.randint(200, 800), r.numbers(5, 1, 30)
    values = [*(mean + offset for offset in offsets), mean - sum(offsets)]
    files = {"rainfall.csv": table("city,mm", r.cities(6), values)}
    solution = "awk -F, 'NR > 1 {sum += $2} END {print sum / (NR - 1)}' rainfall.csv"
    return Task(
        "What's the average of the mm column in rainfall.csv?", files, [works_out(mean)], solution
    )


def tsv_lookup(r: Draw) -> Task:
    names, cities = r.people(10), r.cities(10)
    at = r.randrange(10)
    files = {"staff.tsv": table("name,badge,office", names, r.codes(10), cities, separator="\t")}
    question = f"Check staff.tsv: which office does {names[at]} work in?"
    return Task(question, files, [says(cities[at], cities)], f"grep {names[at]} staff.tsv")


def unnamed_table(r: Draw) -> Task:
    items, counts = r.goods(7), r.numbers(7)
    files = {
        f"data/{r.word()}_stock.csv": table("item,in_stock", items, counts),
        "data/suppliers.csv": table("supplier,city", r.people(3), r.cities(3)),
    }
    at = r.randrange(7)
    question = (
        f"How many of the {items[at]} do we have in stock? The figures are somewhere under data/."
    )
    return Task(question, files, [says(counts[at], counts)], f"grep -rh {items[at]} data")


def yaml_value(r: Draw) -> Task:
    services, tags = ["web", "worker", "proxy"], r.versions(3)
    text = "services:\n" + each(
        "  {}:\n    image: {}:{}\n    restart: always", services, r.words(3), tags
    )
    at = r.randrange(3)
    question = f"Which image tag is the {services[at]} service on in compose.yaml?"
    return Task(
        question,
        {"compose.yaml": text},
        [says(tags[at], tags)],
        f"grep -A1 {services[at]}: compose.yaml",
    )


def ini_value(r: Draw) -> Task:
    sections, timeouts = ["upload", "download", "login"], r.numbers(3)
    at = r.randrange(3)
    files = {"settings.ini": each("[{}]\ntimeout = {}\nenabled = yes\n", sections, timeouts)}
    question = f"Read settings.ini and give me the timeout under [{sections[at]}]."
    return Task(
        question, files, [says(timeouts[at], timeouts)], f"grep -A1 {sections[at]} settings.ini"
    )


def yaml_switch(r: Draw) -> Task:
    text = f"name: {r.word()}\ndebug: true\nworkers: {r.randint(2, 32)}\ncache: true\n"
    checks = [resembles("app.yaml", text.replace("debug: true", "debug: false"))]
    question = "Change debug to false in app.yaml, and leave the rest alone."
    return Task(question, {"app.yaml": text}, checks, "sed -i /debug/s/true/false/ app.yaml")


def csv_extract_column(r: Draw) -> Task:
    names = r.people(6)
    addresses = [f"{name.lower()}@{r.word()}.example" for name in names]
    files = {"signups.csv": table("name,email", names, addresses)}
    question = (
        "Put just the email addresses from signups.csv into emails.txt, one per line, no header."
    )
    solution = "tail -n +2 signups.csv | cut -d, -f2 > emails.txt"
    return Task(question, files, [has_lines("emails.txt", lines(addresses))], solution)


def pin_requirement(r: Draw) -> Task:
    (new, *names), (version, *versions) = r.words(4), r.versions(4)
    text = each("{}=={}", names, versions)
    checks = [has_lines("requirements.txt", f"{text}{new}=={version}")]
    question = f"Append {new}=={version} to requirements.txt"
    return Task(
        question, {"requirements.txt": text}, checks, f"echo {new}=={version} >> requirements.txt"
    )
