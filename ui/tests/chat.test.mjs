import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { after, test } from "node:test";
import { bash, call, launch, PNG, start } from "./support.mjs";

const browser = await launch();
after(() => browser.close());

const RICH =
  "| a | b |\n|---|--:|\n| 1 | 2 |\n\n```python\nreturn 1\n```\n\nSo $x_1^2$ costs $5 or $6.\n\n$$\\frac{a}{b}$$\n\n![plot](inputs/images/image_000.png)";

test("a conversation with a picture and a file renders its answer, and New chat clears it", async () => {
  await using app = await start(browser);
  const { page, model } = app;
  await app.isAccessible();
  await page.locator("input[type=file]").setInputFiles({ name: "a.png", mimeType: "image/png", buffer: PNG });
  for (const [name, kind] of [
    ["dropped.csv", "drop"],
    ["pasted.csv", "paste"],
  ]) {
    await page.locator("textarea").evaluate(
      (box, [file, type]) => {
        const data = new DataTransfer();
        data.items.add(new File(["1,2"], file));
        const init = { bubbles: true, dataTransfer: data, clipboardData: data };
        box.dispatchEvent(type === "drop" ? new DragEvent(type, init) : new ClipboardEvent(type, init));
      },
      [name, kind],
    );
    await app.see(name);
  }
  await app.say("What is this?", call("ReadImage", { path: "inputs/images/image_000.png" }), RICH);
  for (const part of ["td[align=right]", ".hljs-keyword", ".displayed .katex", "img[alt=plot]"])
    await page.locator(`.prose ${part}`).waitFor();
  assert.equal(await page.locator(".katex").count(), 2);
  assert.equal(await page.locator(".said img, .card img").count(), 2);
  assert.match(JSON.stringify(model.said("user")[0]), /image_url.*inputs\/dropped.csv.*inputs\/pasted.csv/);
  await app.isAccessible();

  await app.say("And then?", "Nothing more.");
  await app.see("Nothing more.");
  assert.equal(model.said("assistant").at(-1), RICH);
  await page.getByRole("link", { name: "New chat" }).click();
  await app.see("What shall we work on?");
  await app.say("Afresh", "New.");
  await app.see("New.");
  assert.deepEqual(model.said("user"), ["Afresh"]);
  await page.getByRole("link", { name: "What is this?" }).click();
  await app.see("Nothing more.");
});

test("Stop keeps the conversation", async () => {
  await using app = await start(browser);
  await app.say("Wait", bash("sleep 25"));
  await app.see("sleep 25");
  await app.isAccessible();
  await app.page.getByRole("button", { name: "Stop" }).click();
  await app.see("Stopped.");
  await app.say("Go on", "Went on.");
  await app.see("Went on.");
  assert.deepEqual(app.model.said("user"), ["Wait", "Go on"]);
  assert.match(app.model.said("tool")[0], /Interrupted/);
});

test("AskUser is answered by keyboard, also after a reload", async () => {
  await using app = await start(browser, { context: { colorScheme: "dark" } });
  await app.say("Weigh it", call("AskUser", { question: "Which unit?" }), "In grams.");
  await app.see("Which unit?");
  await app.page.reload();
  await app.page.getByPlaceholder("Type your answer").waitFor();
  await app.isAccessible();
  await app.page.keyboard.type("grams\n");
  await app.see("In grams.");
  assert.deepEqual(app.model.said("tool"), ["grams"]);
});

test("a reload rejoins the run", async () => {
  await using app = await start(browser);
  const { promise, resolve } = Promise.withResolvers();
  await app.say("Work", bash("echo first"), () => promise, "All done.");
  await app.see("echo first");
  await app.page.reload();
  await app.page.getByRole("button", { name: "Stop" }).waitFor();
  resolve(bash("echo second"));
  await app.see("All done.");
  assert.deepEqual(await app.page.locator(".said p, .card bdi").allTextContents(), [
    "Work",
    "echo first",
    "echo second",
  ]);
});

test("a backend failure is an error, and a lost server keeps the draft", async () => {
  await using app = await start(browser);
  await app.say("Try", 401);
  assert.match(await app.page.getByRole("alert").textContent(), /refused/);
  assert.equal(await app.page.locator(".prose").count(), 0);
  await app.isAccessible();
  await app.say("Again", "Better.");
  await app.see("Better.");
  app.server.kill("SIGKILL");
  await app.say("Not lost");
  await app.see("cannot be reached");
  assert.equal(await app.page.locator("textarea").inputValue(), "Not lost");
});

for (const key of ["", "key-0123456789"]) {
  test(`a file that the run made is previewed and downloaded, ${key ? "with" : "without"} a key`, async () => {
    await using app = await start(browser, { settings: { SERVER_API_KEYS: key } });
    const { page } = app;
    for (const tried of key ? ["wrong", key] : []) {
      await app.see(tried === key ? "did not accept" : "needs a key");
      await app.isAccessible();
      await page.getByLabel("Key").fill(tried);
      await page.keyboard.press("Enter");
    }
    await app.say("Write", call("Write", { path: "out/a #1.md", content: "# Findings" }), "Written.");
    await page.getByLabel("Files", { exact: true }).getByText("out/a #1.md").click();
    await page.getByRole("heading", { name: "Findings" }).waitFor();
    await app.isAccessible();
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("button", { name: "Download" }).click(),
    ]);
    assert.deepEqual(
      [download.suggestedFilename(), readFileSync(await download.path(), "utf8")],
      ["a #1.md", "# Findings"],
    );
    // With keys, no request may choose a folder.
    assert.equal(await page.locator("button.workspace").count(), key ? 0 : 1);
  });
}

test("the workspace, model and profile are those chosen, at a phone's width", async () => {
  await using app = await start(browser, { context: { viewport: { width: 360, height: 700 } } });
  const { page, model } = app;
  mkdirSync(`${app.home}/data`);
  writeFileSync(`${app.home}/data/a.txt`, "kept here");
  await page.getByRole("button", { name: "New workspace" }).click();
  await app.see("which runs must not reach");
  await app.isAccessible();
  await page.getByRole("button", { name: "data" }).click();
  await page.getByRole("button", { name: "Use this folder" }).click();
  await page.getByLabel("Model").fill("other");
  await page.getByLabel("Profile").selectOption("qa");
  await app.say("Read", bash("cat a.txt"), "Read it.");
  await app.see("Read it.");
  assert.deepEqual(
    [model.requests[0].model, /grader/.test(model.said("system")), /kept here/.test(model.said("tool"))],
    ["other", true, true],
  );
  assert(await page.getByRole("main").evaluate((main) => main.scrollWidth <= 360));
  await page.reload();
  await page.locator(".workspace.given", { hasText: "data" }).waitFor();
});

test("rendering drops no value, and no answer freezes the page", async () => {
  await using app = await start(browser);
  const table = "| a | b |\n|-|-|\n| $P(A|B)$ | 0.3 |\n| `x|y` | 0.4 |";
  await app.say("Go", `From 5~10 and 20~30 \\[1\\][^a].\n\n${table}\n\nThen:\n$$\na = b\n- c\n$$\n\n[^a]: Source2020`);
  await app.page.locator(".displayed .katex").waitFor();
  for (const part of ["5~10 and 20~30 [1]", "0.3", "x|y", "0.4", "Source2020"]) await app.see(part);
  assert.equal(await app.page.locator(".prose :is(del, li), .displayed").count(), 1);
  await app.say("More", `$$\\def\\a{${"x".repeat(300)}}${"\\a".repeat(200)}$$`);
  await app.see("\\def\\a{xxx");
  await app.say("Again", "**a* ".repeat(30_000));
  await app.page.locator(".prose > pre").waitFor();
});

test("neither a second tab nor a lost request forks the conversation", async () => {
  await using app = await start(browser);
  await app.page.route("**/v1/responses/run_*", (route) => route.abort(), { times: 1 });
  await app.say("one", "First.");
  await app.see("First.");
  const other = await app.page.context().newPage();
  await other.goto(app.page.url());
  await other.getByText("First.").waitFor();
  app.model.steps.push("Second.");
  await other.locator("textarea").fill("two");
  await other.keyboard.press("Enter");
  await app.see("Second.");
  await app.see("First.");
  await app.say("three", "Third.");
  await app.see("Third.");
  assert.deepEqual(app.model.said("user"), ["one", "two", "three"]);
});

test("prices, sources and products stay as typed, and units are typeset", async () => {
  await using app = await start(browser);
  const table = "| Cost ($) | Tax ($) |\n|-|-|\n| $5 | 10$ |";
  const prose = ["US$5/kg vs. US$/lb", "Cheap ($) or dear ($$)", "12*3*4", "[2]: https://example.org/b"];
  await app.say("Go", [table, ...prose, "3$\\times$3 grid, H$_2$O, the $n$th, $2 x$ [see][2]"].join("\n\n"));
  for (const part of prose) await app.see(part);
  assert.deepEqual(await app.page.locator("th, td").allTextContents(), ["Cost ($)", "Tax ($)", "$5", "10$"]);
  const formulas = await app.page.locator("[data-tex]").evaluateAll((all) => all.map((it) => it.dataset.tex));
  assert.deepEqual(formulas, ["\\times", "_2", "n", "2 x"]);
  assert.equal(await app.page.getByRole("link", { name: "see" }).count(), 1);
});

test("each chat keeps its whole draft, and results come before a package's files", async () => {
  await using app = await start(browser);
  const { page, model } = app;
  await app.say("Make", bash("mkdir .venv; touch .venv/{1..150}; touch -d 2001-01-01 report.md"), "Made.");
  await page.getByLabel("Files", { exact: true }).getByText("report.md").waitFor();
  await page.locator("textarea").fill("Compare");
  await page.getByLabel("Model").fill("other");
  await page.reload();
  await app.see("Made.");
  await page.locator("input[type=file]").setInputFiles({ name: "control.png", mimeType: "image/png", buffer: PNG });
  await app.see("control.png");
  await page.getByRole("link", { name: "New chat" }).click();
  await app.see("What shall we work on?");
  assert.equal(await page.locator("textarea").inputValue(), "");
  await page.goBack();
  await page.getByRole("link", { name: "Trace", exact: true }).waitFor();
  model.steps.push("Compared.");
  await page.getByRole("button", { name: "Send" }).click();
  await app.see("Compared.");
  assert.equal(model.requests.at(-1).model, "other");
  assert.match(JSON.stringify(model.said("user").at(-1)), /Compare.*control\.png.*image_url/);
});
