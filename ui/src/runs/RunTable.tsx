import { Search } from "lucide";
import type { JSX } from "preact";
import { cost, duration, tokens, when } from "../format";
import { Icon } from "../parts/Icon";
import { Status } from "../parts/Notice";
import type { Run } from "../types";

export function RunTable({ runs, hrefOf }: { runs: Run[]; hrefOf: (run: Run) => string }): JSX.Element {
  const took = ({ created_at, ended_at }: Run): string =>
    ended_at === null ? "–" : ended_at - created_at < 1 ? "< 1 s" : duration(ended_at - created_at);
  return (
    <table class="runs">
      <thead>
        <tr>
          <th>Task</th>
          <th>Status</th>
          <th class="wide">Model</th>
          <th class="wide">Started</th>
          <th class="number">Time</th>
          <th class="number">Tokens</th>
          <th class="number">Cost</th>
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <tr key={run.id}>
            <td class="task">
              <a href={hrefOf(run)}>
                <bdi>{run.task || run.id}</bdi>
              </a>
            </td>
            <td>
              <Status status={run.status} />
            </td>
            <td class="wide model">{run.backend_model}</td>
            <td class="wide">{when(run.created_at)}</td>
            <td class="number">{took(run)}</td>
            <td class="number" data-unit=" tokens">
              {tokens(run.usage)}
            </td>
            <td class={run.cost === null ? "number wide" : "number"}>{cost(run.cost)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function SearchBox({ value, onInput }: { value: string; onInput: (text: string) => void }): JSX.Element {
  return (
    <label class="search">
      <Icon of={Search} />
      <input
        type="search"
        aria-label="Search"
        placeholder="Search task, status or model"
        value={value}
        onInput={(event) => onInput(event.currentTarget.value)}
      />
    </label>
  );
}
