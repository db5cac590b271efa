/** One message from the user, and the run that it started. */
import { FileText, ListTree, MessageCircleQuestionMark } from "lucide";
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { get, patiently } from "../api";
import { FileList, InWorkspace } from "../files/Files";
import { cost, duration, tokens, words } from "../format";
import { useLoad } from "../hooks";
import { Icon } from "../parts/Icon";
import { Notice, Waiting } from "../parts/Notice";
import { Sources } from "../parts/Sources";
import { Markdown } from "../prose/Markdown";
import { Card } from "../steps/Card";
import { isPicture, type Step } from "../trace/transcript";
import { useRun } from "../trace/use-run";
import type { InputItem, InputPart, List, Run } from "../types";
import { canContinue, endingOf, type Ending } from "./requests";

const MAX_STEPS = 30;

interface Props {
  id: string;
  /** If its files are listed: the time from which they count. */
  filesSince?: number;
  /** With `null` for a run that is gone. */
  onEnd: (ending: Ending | null) => void;
}

export function Exchange({ id, filesSince, onEnd }: Props): JSX.Element {
  const { run, transcript, isWhole, isLost, error } = useRun(id);
  const inputs = useLoad(
    () => patiently(() => get<List<InputItem>>(`responses/${id}/input_items`, { order: "asc" })),
    [id],
  );
  const ended = useLoad(async () => (isWhole && run ? endingOf(run) : undefined), [isWhole]);
  const [ending, fault] = [ended.value, error ?? ended.error];
  useEffect(() => void ((ending || fault) && onEnd(ending ?? null)), [ending, fault]);
  const parts = inputs.value?.data.flatMap((it) => it.content ?? (Array.isArray(it.output) ? it.output : [])) ?? [];
  return (
    <article class="exchange">
      <Said parts={parts} />
      {run && (
        <InWorkspace run={run}>
          <Work steps={transcript.steps} isLive={!isWhole} />
          {!isWhole && !fault && (
            <Waiting text={run.status === "queued" && !transcript.first ? "Waiting for a free slot" : "Working"} />
          )}
          {ending && <Result ending={ending} />}
          {ending && filesSince !== undefined && <FileList since={filesSince} />}
          {ending && <Footer run={run} seconds={transcript.seconds} />}
        </InWorkspace>
      )}
      <Notice tone="warning" text={isLost ? "The server cannot be reached. Trying again." : ""} />
      <Notice text={fault} />
    </article>
  );
}

function Said({ parts }: { parts: InputPart[] }): JSX.Element {
  return (
    <div class="said">
      {parts.map((part, at) => {
        if (part.type === "input_text") return <p key={at}>{part.text}</p>;
        if (part.type === "input_file")
          return (
            <span key={at} class="chip">
              <Icon of={FileText} />
              <bdi>{part.filename}</bdi>
            </span>
          );
        return isPicture(part.image_url) && <img key={at} class="picture" src={part.image_url} alt="Your picture" />;
      })}
    </div>
  );
}

function Work({ steps, isLive }: { steps: Step[]; isLive: boolean }): JSX.Element {
  const [shown, setShown] = useState(MAX_STEPS);
  // Turn 0 is the history. The reply and the question are shown by themselves.
  const isWork = (step: Step): boolean =>
    step.turn > 0 && (step.kind === "tool" ? step.name !== "AskUser" : step.kind === "text" && step.label !== "Reply");
  const work = steps.filter(isWork);
  const last = steps.at(-1);
  return (
    <div class="work">
      {work.length > shown && (
        <button class="quiet" onClick={() => setShown(shown * 4)}>
          {work.length - shown} earlier steps
        </button>
      )}
      {work.slice(-shown).map((step) => {
        if (step.kind === "text" && step.label === "Remark") return <Markdown key={step.id} text={step.text} />;
        return step.kind !== "call" && <Card key={step.id} step={step} isLive={isLive} />;
      })}
      {isLive && last?.kind === "call" && last.row.error && (
        <Notice tone="warning" text={`${last.row.error} Trying again.`} />
      )}
    </div>
  );
}

function Result({ ending }: { ending: Ending }): JSX.Element {
  const { run, question, sources } = ending;
  const leftOut = canContinue(ending)
    ? ""
    : "This message is left out of the conversation. Your next goes on from the one before.";
  const remarks: Record<string, string> = {
    cancelled: leftOut ? "Stopped." : "Stopped. The conversation is kept.",
    interrupted: "The server stopped during this run. Your next message may get a new workspace, so save any files.",
    incomplete: `The run reached its ${words(run.termination ?? "limit")}, so this is its best answer so far.`,
  };
  return (
    <>
      {run.answer && <Markdown text={run.answer} />}
      {question && (
        <div class="question" role="status">
          <Icon of={MessageCircleQuestionMark} />
          <div>
            <b>{question.question}</b>
            {question.context && <p>{question.context}</p>}
          </div>
        </div>
      )}
      <Sources sources={sources} />
      <Notice text={run.error} />
      {[remarks[run.status], leftOut, ...(run.warnings ?? [])].map((text) => (
        <Notice key={text} tone="warning" text={text} />
      ))}
    </>
  );
}

function Footer({ run, seconds }: { run: Run; seconds: number }): JSX.Element {
  const facts = [
    run.backend_model,
    duration(seconds),
    run.usage && `${tokens(run.usage)} tokens`,
    run.cost !== null && `cost ${cost(run.cost)}`,
  ];
  return (
    <footer>
      <span>{facts.filter(Boolean).join(" · ")}</span>
      <a class="quiet" href={`#/runs/${run.id}`}>
        <Icon of={ListTree} /> Trace
      </a>
    </footer>
  );
}
