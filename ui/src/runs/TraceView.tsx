/** A run's page, whether the trace is the server's or a file. */
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { isLive } from "../api";
import { cost, count, duration, when, words } from "../format";
import { Notice, Status, Waiting } from "../parts/Notice";
import { Markdown } from "../prose/Markdown";
import { Card, StepLink } from "../steps/Card";
import type { CallStep, Step, Transcript } from "../trace/transcript";
import type { Row, Run } from "../types";
import { ContextPlot, Timeline } from "./Charts";
import { RequestDialog } from "./RequestDialog";

const PAGE = 200;

interface Props {
  run: Run;
  transcript: Transcript;
  /** The page's address, to which a step's id is added. */
  base: string;
  chosen?: string;
  rebuild: (row: number) => Promise<Row>;
  children?: ComponentChildren;
}

export function TraceView({ run, transcript, base, chosen, rebuild, children }: Props): JSX.Element {
  const go = (step: string): void => void (location.hash = `${base}/${step}`);
  const usage = run.usage ?? transcript.usage;
  const facts = {
    Model: run.backend_model,
    Profile: run.profile,
    Started: when(run.created_at),
    Time: duration(transcript.seconds),
    Tokens: `${count(usage.prompt_tokens)} in, ${count(usage.completion_tokens)} out`,
    Cost: run.cost === null ? "" : cost(run.cost),
    Ending: run.termination === "result" ? "" : words(run.termination ?? ""),
    Workspace: run.workspace,
  };
  return (
    <>
      <header class="run-head">
        <h1>
          <bdi>{run.task || run.id}</bdi>
        </h1>
        <Status status={run.status} />
      </header>
      <dl class="facts">
        {Object.entries(facts).map(
          ([name, value]) =>
            value && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
      <Notice text={run.error} />
      {run.warnings?.map((warning) => (
        <Notice key={warning} tone="warning" text={warning} />
      ))}
      {run.answer && (
        <section class="panel" aria-label="Answer">
          <Markdown text={run.answer} />
        </section>
      )}
      {children}
      <div class="charts">
        <Timeline transcript={transcript} onPick={go} />
        <ContextPlot transcript={transcript} onPick={go} />
      </div>
      <Steps steps={transcript.steps} isLive={isLive(run)} base={base} chosen={chosen} rebuild={rebuild} />
    </>
  );
}

function Steps({
  steps,
  isLive,
  base,
  chosen,
  rebuild,
}: { steps: Step[]; isLive: boolean } & Pick<Props, "base" | "chosen" | "rebuild">): JSX.Element {
  const [inspected, inspect] = useState<Row | null>(null);
  const [turned, turn] = useState<{ page: number; from?: string } | null>(null);
  const at = steps.findIndex((step) => step.id === chosen);
  const pages = Math.ceil(steps.length / PAGE);
  const page = turned && turned.from === chosen ? turned.page : Math.floor(Math.max(at, 0) / PAGE);
  useEffect(() => document.querySelector(".steps .chosen")?.scrollIntoView({ block: "center" }), [chosen, at]);
  const turns = (number: number): string =>
    `Turns ${steps[number * PAGE]!.turn} to ${steps.slice(number * PAGE, (number + 1) * PAGE).at(-1)!.turn}`;
  const show = (number: number): void => {
    turn({ page: number, from: chosen });
    document.querySelector(".steps")?.scrollIntoView();
  };
  return (
    <section class="steps">
      <div class="bar">
        <h2>Steps</h2>
        {pages > 1 && (
          <select
            aria-label="Part of the run"
            value={page}
            onChange={(event) => show(Number(event.currentTarget.value))}
          >
            {Array.from({ length: pages }, (_, number) => (
              <option key={number} value={number}>
                {turns(number)}
              </option>
            ))}
          </select>
        )}
      </div>
      {steps.slice(page * PAGE, (page + 1) * PAGE).map((step) => (
        <StepRow
          key={step.id}
          step={step}
          isLive={isLive}
          isChosen={step.id === chosen}
          href={`${base}/${step.id}`}
          inspect={inspect}
        />
      ))}
      {page + 1 < pages ? (
        <button class="more" onClick={() => show(page + 1)}>
          {turns(page + 1)}
        </button>
      ) : (
        isLive && <Waiting text="Working" />
      )}
      {inspected && <RequestDialog row={inspected} rebuild={rebuild} onClose={() => inspect(null)} />}
    </section>
  );
}

interface RowProps {
  step: Step;
  isLive: boolean;
  isChosen: boolean;
  href: string;
  inspect: (row: Row) => void;
}

function StepRow({ step, isLive, isChosen, href, inspect }: RowProps): JSX.Element {
  return (
    <div class={isChosen ? "chosen" : ""}>
      {step.kind === "call" ? (
        <Call step={step} href={href} inspect={inspect} />
      ) : (
        <Card step={step} isLive={isLive} startsOpen={isChosen} href={href} />
      )}
    </div>
  );
}

function Call({
  step: { row, turn, seconds, usage },
  href,
  inspect,
}: { step: CallStep } & Pick<RowProps, "href" | "inspect">): JSX.Element {
  const purpose = row.payload.purpose ?? "turn";
  const counted = usage && `${count(usage.prompt_tokens)} in, ${count(usage.completion_tokens)} out`;
  return (
    <>
      <div class="turn">
        <b>Turn {turn}</b>
        <span>{[purpose !== "turn" && words(purpose), duration(seconds), counted].filter(Boolean).join(" · ")}</span>
        <button class="quiet" onClick={() => inspect(row)}>
          What the model saw
        </button>
        <StepLink href={href} />
      </div>
      <Notice tone="warning" text={row.error} />
    </>
  );
}
