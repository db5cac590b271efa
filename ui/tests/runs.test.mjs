import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { bash, BINARY, call, launch, start } from "./support.mjs";

const browser = await launch();
after(() => browser.close());

async function ask(app, content, ...steps) {
  app.model.steps.push(...steps);
  await fetch(`${app.url}v1/chat/completions`, {
    method: "POST",
    body: JSON.stringify({ messages: [{ role: "user", content }] }),
  });
}

async function requestShown(page, turn) {
  await page.getByRole("button", { name: "What the model saw" }).nth(turn).click();
  await page.getByRole("button", { name: "JSON" }).click();
  const body = JSON.parse(await page.locator("dialog .whole").textContent());
  await page.keyboard.press("Escape");
  return body;
}

test("runs are searched, and a run's page has its requests, trims and links", async () => {
  await using app = await start(browser, {
    settings: { COMPACT_TRIGGER_TOKENS: "12000", RECENT_HISTORY_BUDGET_TOKENS: "500" },
  });
  const { page, model } = app;
  await page.getByRole("link", { name: "Runs" }).click();
  await app.see("No runs yet");
  await ask(app, "A failing task", 401);
  await ask(app, "Count the Lines", ...[1, 2, 3, 4].map((n) => bash(`seq ${n} 3000`)), "Counted.");
  await page.reload();
  await app.see("A failing task");
  await app.isAccessible();
  await page.getByLabel("Search").fill("lines completed");
  await page.getByText("A failing task").waitFor({ state: "detached" });
  await page.getByRole("link", { name: "Count the Lines" }).click();
  await page.getByLabel("Answer").waitFor();
  assert.match(await page.locator(".trims").getAttribute("d"), /V100/);
  assert.deepEqual(await requestShown(page, -1), model.requests.at(-1));
  assert.deepEqual(await requestShown(page, 1), model.requests[2]);

  await page.locator(".card", { hasText: "seq 3 3000" }).getByRole("link").click();
  await page.reload();
  assert.match(await page.locator(".chosen .given").textContent(), /seq 3 3000/);
  await app.isAccessible();
  await page.goto(`${app.url}#/runs/run_nothing`);
  await app.see("no such run");
});

test("a folder of traces opens, ResearchHarness's included", async () => {
  await using app = await start(browser);
  const { page, model } = app;
  model.steps.push(bash("echo local"), "From the terminal.");
  await promisify(execFile)(BINARY, ["run", "A local task", "--trace-dir", "traces"], { cwd: app.home, env: app.env });
  const request_messages = [{ role: "user", content: "An older task" }];
  const theirs = [
    { role: "user", text: "An older task", turn_index: 0 },
    {
      role: "runtime",
      capture_type: "llm_call",
      payload: { request_messages, response: { usage: { prompt_tokens: 700, completion_tokens: 77 } } },
    },
    { role: "assistant", text: "An older answer", termination: "result" },
  ].map((row, at) =>
    JSON.stringify({ event_index: at + 1, turn_index: 1, timestamp: `2026-01-01T00:00:0${at}+00:00`, ...row }),
  );
  writeFileSync(`${app.home}/traces/trace_old.jsonl`, `\uFEFF${theirs.join("\r\n")}\r\n\r\n`);
  writeFileSync(`${app.home}/traces/trace_bad.jsonl`, `${theirs[0]}\nnot JSON\n`);

  await page.getByRole("link", { name: "Trace files" }).click();
  await page.locator("[webkitdirectory]").setInputFiles(`${app.home}/traces`);
  await app.see("trace_bad.jsonl, line 2");
  await app.see("777");
  await app.isAccessible();
  await page.getByRole("link", { name: "An older task" }).click();
  await app.see("An older answer");
  assert.deepEqual(await requestShown(page, 0), { messages: request_messages });
  await page.goBack();
  await page.getByRole("link", { name: "A local task" }).click();
  assert.deepEqual(await requestShown(page, 1), model.requests[1]);
});

test("markup stays text in every place that shows outside text", async () => {
  await using app = await start(browser, { flags: ["--allow-private-fetch"] });
  const { page, model } = app;
  const [tag, remote] = ["<img src=x onerror=alert(1) class=planted>", `${model.url}/remote.png`];
  const links = `[a](javascript:alert(1)) [b](data:text/html,x) [c](//127.0.0.1/x) ![d](${remote}) $\\href{javascript:alert(1)}{e} \\includegraphics{${remote}}$`;
  const text = `${tag} <script>alert(1)</script>\n\n<div class=planted>${links}</div>\n\n\`\`\`js"${tag}\n${tag}\n\`\`\`\n\n\`\`\`js\n${tag}\n\`\`\`\n\n| ${tag} |\n|-|\n| ![f](a.svg) |`;
  model.refusal = tag;
  model.pages["/page"] = ["text/plain", text];
  model.pages["/search"] = [
    "application/json",
    JSON.stringify({ results: [{ title: tag.replace("<", "&lt;"), url: `${model.url}/page`, content: tag }] }),
  ];
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="alert(1)"><image href="${remote}"/></svg>`;
  const inspect = async () => {
    for (const card of await page.locator(".card-head > button").all())
      if ((await card.getAttribute("aria-expanded")) === "false") await card.click();
    assert.equal(
      await page.locator(".planted, body script, [onerror], [href^=javascript], [href^=data], [href^='//']").count(),
      0,
    );
    assert((await page.locator("body").textContent()).includes(tag));
  };

  await page.locator("input[type=file]").setInputFiles({ name: tag, mimeType: "text/html", buffer: Buffer.from(text) });
  await page.getByLabel("Model").fill(tag);
  const files = [
    [`${tag}.md`, text],
    ["a.html", text],
    ["a.svg", svg],
  ].map(([path, content]) => call("Write", { path, content }));
  const reads = [
    call("WebSearch", { query: tag }),
    call("WebFetch", { url: `${model.url}/page` }),
    call(tag, { [tag]: tag }),
  ];
  await app.say(
    text,
    { ...bash("cat a.html"), content: text, reasoning_content: text },
    ...files,
    ...reads,
    call("AskUser", { question: tag, context: text }),
  );
  await page.getByPlaceholder("Type your answer").waitFor();
  await app.say(text, `${text} ${model.url}/page`);
  await page.locator(".exchange > [aria-label=Sources]").waitFor();
  await page.locator("img[alt=f]").last().waitFor();
  await app.say("Fail", 400);
  await page.getByRole("alert").waitFor();
  await inspect();
  for (const name of [`${tag}.md`, "a.html", "a.svg"]) {
    await page.getByLabel("Files", { exact: true }).getByTitle(name, { exact: true }).click();
    await page.locator("dialog :is(.prose, .whole)").first().waitFor();
    await inspect();
    await page.keyboard.press("Escape");
  }
  await page.getByRole("link", { name: "Trace", exact: true }).nth(1).click();
  await page.getByRole("button", { name: "What the model saw" }).waitFor();
  await inspect();
  await page.getByRole("button", { name: "What the model saw" }).click();
  await page.locator(".message h3").first().waitFor();
  await inspect();
  await page.goto(`${app.url}#/runs`);
  await page.locator("td.model").first().waitFor();
  await inspect();
  assert.deepEqual(
    model.visits.filter((it) => it.includes("remote")),
    [],
  );
});
