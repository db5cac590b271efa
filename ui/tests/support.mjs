// The real binary and a real Chromium, with a scripted model on loopback.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import axe from "axe-core";
import { chromium } from "playwright-core";

export const BINARY = resolve(process.env.RHEA_BIN ?? "../target/debug/rhea");
export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
  "base64",
);

export function launch() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const paths = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const executablePath = process.env.CHROMIUM ?? paths.find(existsSync);
  assert(executablePath, "Install Chromium, or name it in CHROMIUM.");
  return chromium.launch({ executablePath, args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] });
}

export const call = (name, args, content) => ({
  content,
  tool_calls: [{ id: crypto.randomUUID(), function: { name, arguments: JSON.stringify(args) } }],
});
export const bash = (command) => call("Bash", { command });

/** A step is an answer, a message, a status, or a function of the request that gives one of those. */
async function startModel() {
  const model = { steps: [], requests: [], pages: {}, visits: [] };
  model.server = createServer(async (request, response) => {
    if (!request.url.endsWith("/chat/completions")) {
      model.visits.push(request.url);
      const [type, body] = model.pages[request.url.split("?")[0]] ?? ["text/plain", ""];
      return response.writeHead(200, { "content-type": type }).end(body);
    }
    const body = await json(request);
    model.requests = [...model.requests.slice(-20), body];
    const next = model.steps.shift() ?? model.otherwise ?? 400;
    const step = typeof next === "function" ? await next(body) : next;
    if (typeof step === "number")
      return response.writeHead(step).end(JSON.stringify({ error: { message: model.refusal ?? "refused" } }));
    const usage = { prompt_tokens: Math.ceil(request.headers["content-length"] / 4), completion_tokens: 20 };
    response.end(
      JSON.stringify({ choices: [{ message: typeof step === "string" ? { content: step } : step }], usage }),
    );
  });
  await once(model.server.listen(0, "127.0.0.1"), "listening");
  model.url = `http://127.0.0.1:${model.server.address().port}`;
  model.said = (role) =>
    model.requests
      .at(-1)
      .messages.filter((it) => it.role === role)
      .map((it) => it.content);
  return model;
}

export async function start(browser, { flags = [], settings = {}, context: options = {} } = {}) {
  const [model, home] = [await startModel(), realpathSync(mkdtempSync(join(tmpdir(), "app-")))];
  const services = ["SEARXNG", "OPENALEX", "SEMANTIC_SCHOLAR", "ARXIV"].map((name) => [`${name}_BASE_URL`, model.url]);
  const env = {
    PATH: process.env.PATH,
    API_BASE: `${model.url}/v1`,
    MODEL_NAME: "scripted",
    ...Object.fromEntries(services),
    ...settings,
  };
  const server = spawn(BINARY, ["ui", "--no-browser", "--port", "0", ...flags], {
    cwd: home,
    env,
    stdio: ["ignore", "ignore", "pipe"],
  });
  const url = await new Promise((found, failed) => {
    createInterface(server.stderr).on(
      "line",
      (line) => line.includes("the app is at") && found(line.split(" ").at(-1)),
    );
    server.on("exit", () => failed(new Error("the server did not start")));
  });
  const context = await browser.newContext({ locale: "en-US", ...options });
  const [page, faults] = [await context.newPage(), []];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("request", (it) => !it.url().startsWith(url) && !/^(data|blob):/.test(it.url()) && faults.push(it.url()));
  await page.goto(url);
  return {
    model,
    home,
    env,
    url,
    page,
    server,
    async say(text, ...steps) {
      model.steps.push(...steps);
      await page.getByLabel("Message", { exact: true }).fill(text);
      await page.getByRole("button", { name: "Send" }).click();
    },
    see: (text) => page.getByRole("main").getByText(text).first().waitFor(),
    async isAccessible() {
      await page.evaluate(axe.source);
      const { violations } = await page.evaluate("axe.run()");
      const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
      assert.deepEqual(
        serious.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`),
        [],
      );
    },
    async [Symbol.asyncDispose]() {
      await context.close();
      if (server.kill("SIGINT")) await once(server, "exit");
      model.server.close().closeAllConnections();
      rmSync(home, { recursive: true });
      assert.deepEqual(faults, []);
    },
  };
}
