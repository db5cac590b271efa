"""Tasks on tables and settings."""

import json

from tasks.draw import Draw
from tasks.formats import as_json, each, lines, table, xlsx
from tasks.task import Task, equals, has_lines, json_equals, python, resembles, says, works_out


def csv_price(r: Draw) -> Task:
    items, prices = r.goods(8), r.numbers(8)
    at = r.randrange(8)
    question = f"How much does the {items[at]} cost according to prices.csv?"
    files = {"prices.csv": table("item,price", items, prices)}
    return Task(question, files, [says(prices[at], prices)], f"grep {items[at]} prices.csv")


def csv_column_sum(r: Draw) -> Task:
    amounts = r.numbers(9)
    files = {"expenses.csv": table("item,amount", r.goods(9), amounts)}
    solution = "awk -F, '{sum += $2} END {print sum}' expenses.csv"
    return Task(
        "Add up the amount column in expenses.csv.", files, [works_out(sum(amounts))], solution
    )


def csv_count_where(r: Draw) -> Task:
    count = r.randint(6, 17)
    states = r.shuffled(["pending"] * count + ["shipped"] * (32 - count))
    files = {"orders.csv": table("order,status", r.codes(32), states)}
    question = "How many orders in orders.csv are still pending?"
    return Task(question, files, [works_out(count)], "grep -c pending orders.csv")


def csv_join(r: Draw) -> Task:
    names, customers, orders = r.people(5), r.numbers(5), r.codes(5)
    files = {
        "customers.csv": table("id,name", customers, names),
        "orders.csv": table("order,customer_id", orders, r.sample(customers, 5)),
    }
    order, customer = r.choice(files["orders.csv"].splitlines()[1:]).split(",")
    question = (
        f"What's the name of the customer who placed order {order}? Use "
        "orders.csv and customers.csv."
    )
    solution = f"grep ^$(grep {order} orders.csv | cut -d, -f2) customers.csv"
    return Task(question, files, [says(names[customers.index(int(customer))], names)], solution)


def large_csv_lookup(r: Draw) -> Task:
    parcels, weights = r.codes(400), r.numbers(400, 1000, 9999)
    at = r.randrange(400)
    files = {"parcels.csv": table("parcel,grams", parcels, weights)}
    question = f"Search parcels.csv for {parcels[at]} and tell me its weight in grams."
    return Task(question, files, [says(weights[at], weights)], f"grep {parcels[at]} parcels.csv")


def package_version(r: Draw) -> Task:
    version, *others = r.versions(3)
    package = {
        "name": r.word(),
        "version": version,
        "dependencies": dict(zip(r.words(2), others, strict=True)),
    }
    question = "What version is this package at? Look in package.json."
    return Task(
        question,
        {"package.json": as_json(package)},
        [says(version, others)],
        "grep version package.json",
    )


def json_nested_value(r: Draw) -> Task:
    services, ports = ["api", "database", "metrics"], r.numbers(3, 2000, 9999)
    config = {
        name: {"host": r.word(), "port": port} for name, port in zip(services, ports, strict=True)
    }
    at = r.randrange(3)
    question = f"In config.json, what port does {services[at]} use?"
    solution = python(f"print(json.load(open('config.json'))['{services[at]}']['port'])")
    return Task(question, {"config.json": as_json(config)}, [says(ports[at], ports)], solution)


def json_array_length(r: Draw) -> Task:
    names = r.people(r.randint(7, 19))
    files = {"members.json": as_json([{"name": name} for name in names])}
    return Task(
        "How many members are listed in members.json?",
        files,
        [works_out(len(names))],
        "grep -c name members.json",
    )


def jsonl_flagged_record(r: Draw) -> Task:
    names, at = r.people(8), r.randrange(8)
    records = [{"user": name, "locked": name == names[at]} for name in names]
    files = {"accounts.jsonl": lines(map(json.dumps, records))}
    question = "One account in accounts.jsonl is locked. Whose is it?"
    return Task(question, files, [says(names[at], names)], "grep true accounts.jsonl")


def toml_dependency(r: Draw) -> Task:
    names, versions = r.words(5), r.versions(5)
    text = '[package]\nname = "demo"\n\n[dependencies]\n' + each('{} = "{}"', names, versions)
    at = r.randrange(5)
    question = f"Which version of {names[at]} does Cargo.toml ask for?"
    return Task(
        question,
        {"Cargo.toml": text},
        [says(versions[at], versions)],
        f"grep {names[at]} Cargo.toml",
    )


def xml_value(r: Draw) -> Task:
    titles, authors = r.words(5), r.people(5)
    books = each(
        "  <book><title>{}</title><author>{}</author></book>", map(str.title, titles), authors
    )
    at = r.randrange(5)
    question = f'Who wrote "{titles[at].title()}"? It should be in library.xml.'
    files = {"library.xml": f"<library>\n{books}</library>\n"}
    return Task(question, files, [says(authors[at], authors)], f"grep -i {titles[at]} library.xml")


def spreadsheet_cell(r: Draw) -> Task:
    cities, budgets = r.cities(6), r.numbers(6, 1000, 9999)
    at = r.randrange(6)
    sheet = "zipfile.ZipFile('budget.xlsx').read('xl/worksheets/sheet1.xml').decode()"
    solution = python(f"print(re.search('{cities[at]}.*?<v>(.*?)<', {sheet})[1])")
    files = {"budget.xlsx": xlsx("Office,Budget", cities, budgets)}
    return Task(
        f"What is the {cities[at]} office's budget in budget.xlsx?",
        files,
        [says(budgets[at], budgets)],
        solution,
    )


def json_set_value(r: Draw) -> Task:
    old, new = r.numbers(2, 10, 99)
    config = {"theme": r.word(), "font_size": old, "autosave": True}
    checks = [json_equals("prefs.json", config | {"font_size": new})]
    return Task(
        f"Set font_size to {new} in prefs.json.",
        {"prefs.json": as_json(config)},
        checks,
        f"sed -i s/{old}/{new}/ prefs.json",
    )


def json_create(r: Draw) -> Task:
    name, city = r.people(1)[0], r.cities(1)[0]
    value = {"name": name, "city": city}
    question = f'Write a JSON file user.json with "name" set to {name} and "city" set to {city}.'
    return Task(
        question, {}, [json_equals("user.json", value)], f"echo '{json.dumps(value)}' > user.json"
    )


def csv_add_row(r: Draw) -> Task:
    (new, *items), (count, *counts) = r.goods(5), r.numbers(5, 10, 99)
    text = table("item,quantity", items, counts)
    question = f"Add a row to inventory.csv for {new}, quantity {count}."
    checks = [has_lines("inventory.csv", f"{text}{new},{count}")]
    return Task(question, {"inventory.csv": text}, checks, f"echo {new},{count} >> inventory.csv")


def csv_remove_row(r: Draw) -> Task:
    names = r.people(6)
    text, gone = table("name,city", names, r.cities(6)), r.choice(names)
    kept = lines(line for line in text.splitlines() if not line.startswith(gone))
    question = f"{gone} has left the club. Take that row out of members.csv."
    return Task(
        question,
        {"members.csv": text},
        [resembles("members.csv", kept)],
        f"sed -i /{gone}/d members.csv",
    )


def csv_to_tsv(r: Draw) -> Task:
    text = table("code,city", r.codes(5), r.cities(5))
    question = "Convert depots.csv to tab-separated and save it as depots.tsv."
    checks = [equals("depots.tsv", text.replace(",", "\t"))]
    return Task(question, {"depots.csv": text}, checks, "tr , '\\t' < depots.csv > depots.tsv")


def csv_create(r: Draw) -> Task:
    (first, second), (a, b) = r.people(2), r.numbers(2, 18, 79)
    text = table("name,age", [first, second], [a, b])
    question = (
        f"Make ages.csv with the header name,age and two rows: {first} is {a}, {second} is {b}."
    )
    return Task(question, {}, [resembles("ages.csv", text)], f"echo '{text}' > ages.csv")
