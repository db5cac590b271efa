/** Where a run's time went, and how its prompt grew. A click goes to the nearest step. */
import type { JSX } from "preact";
import { count, duration } from "../format";
import type { Span, Transcript } from "../trace/transcript";

const WIDTH = 1000;

interface Props {
  transcript: Transcript;
  onPick: (step: string) => void;
}

function shareOf(event: MouseEvent): number {
  const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
  return Math.max(0, Math.min(1, (event.clientX - left) / width));
}

export function Timeline({ transcript: { spans, seconds }, onPick }: Props): JSX.Element {
  const scale = WIDTH / (seconds || 1);
  const lane = (name: string, kind: string, all: Span[]): JSX.Element => {
    const total = duration(all.reduce((sum, span) => sum + span.seconds, 0));
    const bars = all.map(
      (span) =>
        `M${Math.min(span.start * scale, WIDTH - 2)} 0h${Math.max(span.seconds * scale - 1, 2)}v1H${Math.min(span.start * scale, WIDTH - 2)}z`,
    );
    const pick = (event: MouseEvent): void => {
      const span = all.findLast(({ start }) => start <= shareOf(event) * seconds) ?? all[0];
      if (span) onPick(span.id);
    };
    return (
      <>
        <p>
          <b>{name}</b> {total} in {count(all.length)} {all.length === 1 ? "call" : "calls"}
        </p>
        <svg
          class={`lane ${kind}`}
          viewBox={`0 0 ${WIDTH} 1`}
          preserveAspectRatio="none"
          aria-hidden="true"
          onClick={pick}
        >
          <path d={bars.join("")} />
        </svg>
      </>
    );
  };
  return (
    <figure class="chart">
      <figcaption>Timeline</figcaption>
      {lane("Model", "model", spans.model)}
      {lane("Tools", "tool", spans.tool)}
      <p class="axis">
        <span>0</span>
        <span>{duration(seconds)}</span>
      </p>
    </figure>
  );
}

export function ContextPlot({ transcript: { context }, onPick }: Props): JSX.Element {
  const peak = context.reduce((most, { tokens }) => Math.max(most, tokens), 0);
  const step = WIDTH / context.length;
  const stairs = context
    .map(({ tokens }, at) => `${at ? "V" : "M0 "}${100 - (96 * tokens) / (peak || 1)}H${(at + 1) * step}`)
    .join("");
  const trims = context.flatMap(({ wasTrimmed }, at) => (wasTrimmed ? [`M${at * step} 0V100`] : []));
  const pick = (event: MouseEvent): void =>
    onPick((context[Math.floor(shareOf(event) * context.length)] ?? context.at(-1)!).id);
  return (
    <figure class="chart">
      <figcaption>Context size</figcaption>
      {context.length ? (
        <>
          <p>
            <b>Peak</b> {count(peak)} tokens
            {trims.length > 0 && (
              <span class="legend">
                {trims.length} {trims.length === 1 ? "compaction" : "compactions"}
              </span>
            )}
          </p>
          <svg class="plot" viewBox={`0 0 ${WIDTH} 100`} preserveAspectRatio="none" aria-hidden="true" onClick={pick}>
            <path class="area" d={`${stairs}V100H0z`} />
            <path class="line" d={stairs} />
            <path class="trims" d={trims.join("")} />
          </svg>
          <p class="axis">
            <span>turn {context[0]!.turn}</span>
            <span>turn {context.at(-1)!.turn}</span>
          </p>
        </>
      ) : (
        <p>The backend has reported no token counts.</p>
      )}
    </figure>
  );
}
