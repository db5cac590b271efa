import { Globe } from "lucide";
import type { JSX } from "preact";
import type { Source } from "../types";
import { Icon } from "./Icon";

export function Sources({ sources }: { sources: Source[] }): JSX.Element | null {
  const usable = sources.filter(({ url }) => /^https?:\/\//i.test(url) && URL.canParse(url));
  const unique = [...new Map(usable.map((source) => [source.url, source])).values()];
  if (!unique.length) return null;
  return (
    <div class="chips" role="group" aria-label="Sources">
      {unique.map(({ url, title }) => (
        <a class="chip" key={url} href={url} title={url} target="_blank" rel="noopener noreferrer">
          <Icon of={Globe} />
          {title && title !== url && <bdi>{title}</bdi>}
          <small>{new URL(url).hostname}</small>
        </a>
      ))}
    </div>
  );
}
