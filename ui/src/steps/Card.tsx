/** One step, folded. */
import {
  Brain,
  ChevronRight,
  FilePen,
  FileText,
  Globe,
  Image,
  Link,
  MessageSquare,
  Scissors,
  Search,
  Terminal,
  Wrench,
  type IconNode,
} from "lucide";
import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { duration } from "../format";
import { Icon } from "../parts/Icon";
import type { TextStep, ToolStep } from "../trace/transcript";
import { Pictures, ToolBody } from "./ToolBody";

/** The argument that says most about a call comes first. */
const SUBJECTS = ["command", "pattern", "query", "url", "question", "task", "input", "path", "file_path"];
const ICONS: [RegExp, IconNode][] = [
  [/^(Bash|Terminal)/, Terminal],
  [/^(Edit|Write|str_replace)/, FilePen],
  [/^ReadImage/, Image],
  [/^Read/, FileText],
  [/^(Glob|Grep)/, Search],
  [/^(Web|Scholar|search|visit)/, Globe],
  [/^Thought/, Brain],
  [/^Trim/, Scissors],
  [/^(System|User|Note|Remark|Reply|AskUser)/, MessageSquare],
];

interface Props {
  step: ToolStep | TextStep;
  isLive: boolean;
  startsOpen?: boolean;
  href?: string;
}

export function Card({ step, isLive, startsOpen = false, href }: Props): JSX.Element {
  const [isChosen, choose] = useState<boolean | null>(null);
  const isOpen = isChosen ?? (startsOpen || step.pictures.length > 0);
  const [name, result] = step.kind === "tool" ? [step.name, step.result] : [step.label, undefined];
  return (
    <div class={`card${step.delegated ? " delegated" : ""}`}>
      <div class="card-head">
        <button aria-expanded={isOpen} onClick={() => choose(!isOpen)}>
          <Icon of={ICONS.find(([pattern]) => pattern.test(name))?.[1] ?? Wrench} />
          <b>{name}</b>
          <bdi class={step.kind}>{subjectOf(step).slice(0, 200)}</bdi>
          {result?.failed && <small class="failed">failed</small>}
          {result && result.seconds >= 0.1 && <small>{duration(result.seconds)}</small>}
          {step.kind === "tool" && !result && isLive && <span class="spinner" role="img" aria-label="running" />}
          <Icon of={ChevronRight} />
        </button>
        {href && <StepLink href={href} />}
      </div>
      {isOpen && <div class="card-body">{bodyOf(step)}</div>}
    </div>
  );
}

export function StepLink({ href }: { href: string }): JSX.Element {
  return (
    <a class="step-link" href={href} aria-label="Link to this step">
      <Icon of={Link} />
    </a>
  );
}

function subjectOf(step: ToolStep | TextStep): string {
  if (step.kind === "text") return step.text;
  const subjects = SUBJECTS.map((name) => step.arguments[name]).filter((it) => typeof it === "string");
  return subjects.length ? subjects.join(" ") : JSON.stringify(step.arguments);
}

function bodyOf(step: ToolStep | TextStep): ComponentChildren {
  if (step.kind === "tool") return <ToolBody step={step} />;
  return (
    <>
      <pre class="output words" tabIndex={0}>
        {step.text}
      </pre>
      <Pictures urls={step.pictures} />
    </>
  );
}
