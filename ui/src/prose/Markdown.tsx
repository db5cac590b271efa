import type { JSX } from "preact";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import { pictureOf, Workspace, type Files } from "../files/workspace";
import { render, sanitise } from "./render";

/** Longer text, or a paragraph with more marks, is shown as it is, since some of it would take the parser minutes. */
const MAX_CHARS = 200_000;
const MAX_MARKS = 2000;
const MAX_PICTURES = 40;

/** `at` is the file that the text is from, where its relative links start. */
export function Markdown({ text, at = "" }: { text: string; at?: string }): JSX.Element {
  const [holder, files] = [useRef<HTMLDivElement>(null), useContext(Workspace)];
  useLayoutEffect(() => {
    const root = holder.current!;
    root.replaceChildren(nodesOf(text));
    const all = <T extends HTMLElement>(selector: string): T[] => [...root.querySelectorAll<T>(selector)];
    all<HTMLAnchorElement>("a[href]").forEach((link) => adopt(link, files, at));
    if (files)
      all<HTMLAnchorElement>("a.local[data-picture]")
        .slice(0, MAX_PICTURES)
        .forEach((link) => showPicture(link, files));
    // What scrolls must be within the keyboard's reach.
    all("pre, table, .displayed").forEach((block) => (block.tabIndex = 0));
    const [formulas, blocks] = [all("[data-tex]"), all("pre > code[class]")];
    if (formulas.length) void import("./maths").then(({ typeset }) => typeset(formulas));
    if (blocks.length) void colour(blocks);
  }, [text, files]);
  return <div class="prose" ref={holder} />;
}

function nodesOf(text: string): Node {
  const asTyped = Object.assign(document.createElement("pre"), { textContent: text });
  try {
    const isDense = (block: string): boolean =>
      !block.startsWith("|") && block.split(/[*$[]|\b_|\\\(/).length > MAX_MARKS;
    return text.length > MAX_CHARS || text.split("\n\n").some(isDense) ? asTyped : render(text);
  } catch {
    // Deep nesting overflows the parser's stack.
    return asTyped;
  }
}

/** A link leads to another site in a new tab, or to a file of the workspace. */
function adopt(link: HTMLAnchorElement, files: Files | null, at: string): void {
  const target = link.getAttribute("href") ?? "";
  if (/^(https?:\/\/|mailto:)/i.test(target)) {
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: target });
    return;
  }
  link.removeAttribute("href");
  const url = URL.parse(target, `file:///${at.split("/").map(encodeURIComponent).join("/")}`);
  if (!files || url?.protocol !== "file:" || url.host || /^(#|$)/.test(target)) return;
  const decoded = new URLSearchParams(`path=${url.pathname.replace(/[+&]/g, encodeURIComponent)}`).get("path") ?? "";
  const path = decoded.replace(`${files.root}/`, "/").slice(1);
  Object.assign(link, { className: "local", href: location.hash || "#/", title: path });
  link.addEventListener("click", (event) => {
    event.preventDefault();
    files.preview(path);
  });
}

function showPicture(link: HTMLAnchorElement, files: Files): void {
  const show = (src: string): void => link.replaceChildren(Object.assign(new Image(), { src, alt: link.textContent }));
  // A missing picture stays a link.
  pictureOf(files.run, link.title).then(show, () => {});
}

async function colour(blocks: HTMLElement[]): Promise<void> {
  const { highlight } = await import("./code");
  for (const block of blocks) {
    const html = highlight(block.textContent, block.className.replace("language-", ""));
    if (html) block.replaceChildren(sanitise(`<span>${html}</span>`));
  }
}
