// How long large pages take to open. `benchmarks/run browser` starts it.
import { call, launch, start } from "./support.mjs";

const [TURNS, RUNS, TRIES] = [2000, 10_000, 7];
const browser = await launch();
const app = await start(browser, { settings: { MAX_ROUNDS: "5000", COMPACT_TRIGGER_TOKENS: "24k" } });
const ask = async (content) => {
  const body = JSON.stringify({ messages: [{ role: "user", content }] });
  return (await (await fetch(`${app.url}v1/chat/completions`, { method: "POST", body })).json()).id.replace(
    "chatcmpl",
    "run",
  );
};

app.model.otherwise = "An answer.";
let asked = 0;
await Promise.all(
  Array.from({ length: 16 }, async () => {
    while (asked < RUNS - 1) await ask(`Question number ${asked++}.`);
  }),
);
const page = (n) => `Page ${n}. ${"A line of prose about the samples and their masses.\n".repeat(20)}`;
let turn = 0;
app.model.otherwise = ({ tools }) => {
  if (!tools) return "Pages were written and read.";
  const path = `${Math.ceil(++turn / 2)}.txt`;
  return turn > TURNS
    ? "The long answer."
    : turn % 2
      ? call("Write", { path, content: page(turn) })
      : call("Read", { path });
};
const long = await ask("A long task.");

async function median(address, work) {
  const times = [];
  while (times.length < TRIES) {
    await app.page.goto("about:blank");
    const began = performance.now();
    await app.page.goto(app.url + address, { waitUntil: "commit" });
    await work();
    await app.page.evaluate(() => new Promise((painted) => requestAnimationFrame(() => setTimeout(painted))));
    times.push(performance.now() - began);
  }
  return Math.round(times.sort((a, b) => a - b)[Math.floor(TRIES / 2)]);
}
const shows = (text) =>
  app.page.waitForFunction((it) => document.querySelector("main")?.textContent.includes(it), text);

console.log("| In Chromium, from the address to the painted page | Median ms |\n|---|---|");
console.log(
  `| A run of 2,000 steps, every row read | ${await median(`#/runs/${long}`, () => shows("in 2,000 calls"))} |`,
);
console.log(`| The list of 10,000 runs | ${await median("#/runs", () => shows("A long task."))} |`);
const search = async () => {
  await app.page.getByLabel("Search").fill("no-such-words");
  await shows("No run matches");
};
console.log(`| The same, and a search through all of them | ${await median("#/runs", search)} |`);
await app[Symbol.asyncDispose]();
await browser.close();
