"""Tasks on scripts and shell tools."""

import base64
import hashlib

from tasks.draw import Draw
from tasks.formats import each, lines, table
from tasks.task import Task, absent, archives, equals, folder, says, works_out


def run_shell_script(r: Draw) -> Task:
    a, b = r.numbers(2)
    files = {"ticket.sh": f'#!/bin/sh\necho "Ticket number: $(({a} * {b}))"\n'}
    question = "Run `sh ticket.sh` and tell me the ticket number it prints."
    return Task(question, files, [says(a * b)], "sh ticket.sh")


def exit_status(r: Draw) -> Task:
    a, b = r.numbers(2, 11, 59)
    files = {"check.sh": f"#!/bin/sh\nmissing={a}\nstale={b}\nexit $((missing + stale))\n"}
    return Task(
        "What exit code does ./check.sh finish with?", files, [says(a + b)], "./check.sh; echo $?"
    )


def count_words(r: Draw) -> Task:
    text = (
        "".join(r.note() for _ in range(r.randint(8, 25)))
        + " ".join(r.words(r.randint(1, 6)))
        + "\n"
    )
    question = "Use wc to get the word count of essay.txt."
    return Task(question, {"essay.txt": text}, [works_out(len(text.split()))], "wc -w essay.txt")


def checksum(r: Draw) -> Task:
    name, text = f"{r.word()}.dat", r.note()
    digest = hashlib.md5(text.encode()).hexdigest()
    return Task(
        f"I need the MD5 checksum of {name}.", {name: text}, [says(digest)], f"md5sum {name}"
    )


def size_in_bytes(r: Draw) -> Task:
    name, text = f"{r.word()}.bin", r.note() * r.randint(8, 30)
    return Task(
        f"Exactly how many bytes is {name}?", {name: text}, [works_out(len(text))], f"wc -c {name}"
    )


def multiply(r: Draw) -> Task:
    a, b = r.numbers(2, 1001, 9999)
    return Task(
        f"Use the shell to work out {a} * {b}.", {}, [works_out(a * b)], f"echo $(({a} * {b}))"
    )


def decode_base64(r: Draw) -> Task:
    secret = r.word() + r.code()
    files = {"token.b64": base64.b64encode(secret.encode()).decode() + "\n"}
    return Task(
        "Decode the base64 in token.b64. What does it say?",
        files,
        [says(secret)],
        "base64 -d token.b64",
    )


def count_matches(r: Draw) -> Task:
    failed = r.randint(6, 19)
    states = r.shuffled(["FAILED"] * failed + ["passed"] * (38 - failed))
    files = {"results.txt": each("test_{} {}", r.words(38), states)}
    question = "Count the lines in results.txt that contain FAILED."
    return Task(question, files, [works_out(failed)], "grep -c FAILED results.txt")


def most_common_line(r: Draw) -> Task:
    words = r.words(6)
    files = {"searches.txt": lines(r.shuffled(words * 3 + words[:1] * 7))}
    question = "What's the most frequent search term in searches.txt?"
    solution = "sort searches.txt | uniq -c | sort -rn | head -1"
    return Task(question, files, [says(words[0], words)], solution)


def env_value(r: Draw) -> Task:
    database, cache, web = r.numbers(3, 3000, 9999)
    files = {
        "app.env": f"WEB_PORT={web}\nDB_HOST={r.word()}\nDB_PORT={database}\nCACHE_PORT={cache}\n"
    }
    return Task(
        "What is DB_PORT set to in app.env?",
        files,
        [says(database, [cache, web])],
        "grep DB_PORT app.env",
    )


def process_id(r: Draw) -> Task:
    programs, ids = (
        r.shuffled(["nginx", "postgres", "redis", "sshd", "cron", "node"]),
        r.numbers(6, 1000, 30000),
    )
    at = r.randrange(6)
    files = {"ps.txt": table("PID,COMMAND", ids, programs, separator="  ")}
    question = f"I saved the output of ps to ps.txt. What's the PID of {programs[at]}?"
    return Task(question, files, [says(ids[at], ids)], f"grep {programs[at]} ps.txt")


def failing_check(r: Draw) -> Task:
    names = r.words(5)
    script = (
        "#!/bin/sh\nwhile read -r name used limit; do\n"
        '  [ "$used" -le "$limit" ] || echo "over quota: $name"\ndone < quotas.txt\n'
    )
    used, at = r.numbers(5, 100, 400), r.randrange(5)
    used[at] += 500
    files = {"audit.sh": script, "quotas.txt": each("{} {} 500", names, used)}
    question = "Please run ./audit.sh and let me know which volume it complains about."
    return Task(question, files, [says(names[at], names)], "./audit.sh")


def make_folders(r: Draw) -> Task:
    path = "/".join(["projects", *r.words(2)])
    return Task(
        f"Create the directory {path} here.",
        r.notes("plan.txt"),
        [folder(path)],
        f"mkdir -p {path}",
    )


def save_output(r: Draw) -> Task:
    a, b = r.numbers(2)
    files = {"status.sh": f'#!/bin/sh\necho "queued: $(({a} + {b}))"\n'}
    question = "Run ./status.sh and put its output in status.txt."
    return Task(
        question, files, [equals("status.txt", f"queued: {a + b}")], "./status.sh > status.txt"
    )


def pack_folder(r: Draw) -> Task:
    names = [f"{word}.txt" for word in r.words(3)]
    files = r.notes(*(f"reports/{name}" for name in names), "todo.txt")
    question = "Pack the reports folder into reports.tar.gz."
    return Task(
        question, files, [archives("reports.tar.gz", names)], "tar czf reports.tar.gz reports"
    )


def replace_everywhere(r: Draw) -> Task:
    old, new, other = r.words(3)
    text = each("{}.{}.internal", ["db", "web", "mail", "cache"], [old, other, old, old])
    question = f'Replace every "{old}" with "{new}" in hosts.txt.'
    checks = [equals("hosts.txt", text.replace(old, new))]
    return Task(question, {"hosts.txt": text}, checks, f"sed -i s/{old}/{new}/g hosts.txt")


def first_lines(r: Draw) -> Task:
    entries, count = r.codes(30), r.randint(3, 8)
    question = f"Write the first {count} lines of queue.txt to batch.txt."
    checks = [equals("batch.txt", lines(entries[:count]))]
    return Task(
        question, {"queue.txt": lines(entries)}, checks, f"head -{count} queue.txt > batch.txt"
    )


def remove_folder(r: Draw) -> Task:
    built = [f"build/{word}.o" for word in r.words(3)]
    files = r.notes(*built, f"src/{r.word()}.txt")
    checks = [absent(path) for path in ["build", *built]]
    return Task(
        "Get rid of the build directory and everything in it.", files, checks, "rm -r build"
    )
