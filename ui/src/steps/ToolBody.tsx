/** A call's arguments and result, each in the form that suits it. */
import type { JSX } from "preact";
import { Sources } from "../parts/Sources";
import type { ToolStep } from "../trace/transcript";
import type { Source } from "../types";

const MAX_DIFF_LINES = 2000;

export function ToolBody({ step }: { step: ToolStep }): JSX.Element {
  const { command, url } = step.arguments;
  const [diff, text] = [diffOf(step.arguments), step.result?.text];
  const sources = typeof url === "string" ? [{ url, title: "" }] : /search/i.test(step.name) ? hitsIn(text ?? "") : [];
  const given = typeof command === "string" && !("path" in step.arguments) ? `$ ${command}` : argumentsOf(step);
  return (
    <>
      {diff ? (
        <Diff lines={diff} />
      ) : (
        <pre class="output given" tabIndex={0}>
          {given}
        </pre>
      )}
      <Sources sources={sources} />
      {text !== undefined && (
        <pre class="output" tabIndex={0}>
          {text.replace(/^exit_code: 0\n(stdout:\n)?/, "").trimEnd() || "(no output)"}
        </pre>
      )}
      <Pictures urls={step.pictures} />
    </>
  );
}

export function Pictures({ urls }: { urls: string[] }): JSX.Element {
  return (
    <>
      {urls.map((url, at) => (
        <img class="picture" key={at} src={url} alt="A picture that the model was shown" />
      ))}
    </>
  );
}

function argumentsOf(step: ToolStep): string {
  const lines = Object.entries(step.arguments).map(
    ([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  return lines.join("\n") || "(no arguments)";
}

function Diff({ lines }: { lines: string[] }): JSX.Element {
  const kindOf = (line: string): string => (line.startsWith("+") ? "added" : line.startsWith("-") ? "removed" : "");
  return (
    <pre class="output diff" tabIndex={0}>
      {lines.slice(0, MAX_DIFF_LINES).map((line, at) => (
        <span key={at} class={kindOf(line)}>{`${line}\n`}</span>
      ))}
      {lines.length > MAX_DIFF_LINES && `… ${lines.length - MAX_DIFF_LINES} more lines`}
    </pre>
  );
}

function diffOf({
  patch,
  diff,
  old_str,
  new_str,
  content,
  file_text,
  path,
  file_path,
}: Record<string, unknown>): string[] | null {
  const marked = (mark: string, text: unknown): string[] =>
    typeof text === "string"
      ? text
          .trimEnd()
          .split("\n")
          .map((line) => mark + line)
      : [];
  const lines = [
    ...marked("", patch ?? diff),
    ...marked("-", old_str),
    ...marked("+", new_str ?? content ?? file_text),
  ];
  return (path ?? file_path) && lines.length ? lines : null;
}

/** Each hit is a numbered title, with its link on the next line. */
function hitsIn(text: string): Source[] {
  return [...text.matchAll(/^\d+\. (.*)\n(https?:\/\/\S+)/gm)].map(([, title = "", url = ""]) => ({ title, url }));
}
