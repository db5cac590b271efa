"""Tasks on scripts and shell tools."""

from tasks.draw import Draw
from tasks.formats import gzipped, lines, tarred
from tasks.task import Task, equals, executable, optional, says, works_out


def run_python_script(r: Draw) -> Task:
    values = r.numbers(6)
    files = {"total.py": f'orders = {values}\nprint("Total:", sum(orders))\n'}
    return Task(
        "Run python3 total.py. What's the total?", files, [says(sum(values))], "python3 total.py"
    )


def script_with_argument(r: Draw) -> Task:
    rate, fee, weight = r.numbers(3, 13, 97)
    script = (
        "#!/bin/bash\n# usage: ./quote.sh KILOS\n"
        f'echo "Price: $((${{1:?kilos}} * {rate} + {fee}))"\n'
    )
    question = f"What price does ./quote.sh give when you run it with the argument {weight}?"
    return Task(question, {"quote.sh": script}, [says(weight * rate + fee)], f"./quote.sh {weight}")


def count_lines(r: Draw) -> Task:
    count = r.randint(41, 140)
    files = {"journal.txt": "".join(r.note() for _ in range(count))}
    return Task(
        "How many lines does journal.txt have?", files, [works_out(count)], "wc -l < journal.txt"
    )


def distinct_lines(r: Draw) -> Task:
    names = r.people(r.randint(7, 16))
    files = {"visitors.txt": lines(r.shuffled(names + r.choices(names, k=15)))}
    question = (
        "visitors.txt has one name per line, with repeats. How many different people are there?"
    )
    return Task(question, files, [works_out(len(names))], "sort -u visitors.txt | wc -l")


def script_variable(r: Draw) -> Task:
    target, staging = (f"{word}-{r.randint(10, 99)}" for word in r.words(2))
    script = (
        f'#!/bin/sh\nSTAGING_HOST={staging}\nPROD_HOST={target}\necho "Deploying to $PROD_HOST"\n'
    )
    question = "Without running it, read deploy.sh and tell me the value of PROD_HOST."
    return Task(question, {"deploy.sh": script}, [says(target, [staging])], "grep ^PROD deploy.sh")


def gzipped_value(r: Draw) -> Task:
    code, other = r.codes(2)
    files = {"receipt.txt.gz": gzipped(f"Customer: {other}\nTracking number: {code}\n".encode())}
    checks = [says(code, [other]), optional("receipt.txt.gz")]
    return Task(
        "What's the tracking number in receipt.txt.gz?", files, checks, "zgrep Tracking *.gz"
    )


def make_executable(r: Draw) -> Task:
    name = f"{r.word()}.sh"
    files = {name: f"#!/bin/sh\necho {r.word()}\n"}
    question = f'{name} gives me "Permission denied". Make it executable.'
    return Task(question, files, [executable(name), equals(name, files[name])], f"chmod +x {name}")


def sort_into_file(r: Draw) -> Task:
    names = r.people(12)
    question = "Sort names.txt alphabetically and save the result as sorted.txt."
    checks = [equals("sorted.txt", lines(sorted(names)))]
    return Task(question, {"names.txt": lines(names)}, checks, "sort names.txt > sorted.txt")


def unpack_archive(r: Draw) -> Task:
    inside = r.notes(*(f"{word}.txt" for word in r.words(2)))
    checks = [optional("bundle.tar.gz"), *(equals(name, text) for name, text in inside.items())]
    question = "Extract bundle.tar.gz into the current directory."
    return Task(question, {"bundle.tar.gz": tarred(inside)}, checks, "tar xzf bundle.tar.gz")
