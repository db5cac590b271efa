/** Markdown from a model or a file, as nodes that can do nothing but be read. */
import DOMPurify from "dompurify";
import { Marked, type TokenizerAndRendererExtension } from "marked";

const TAGS = "p br hr h1 h2 h3 h4 h5 h6 ul ol li blockquote pre code em strong del a span table thead tbody tr th td";
const ATTRIBUTES = ["href", "title", "align", "start", "class", "data-tex", "data-picture"];
/** `$5 and $10` is not maths: a formula touches its dollar signs, and no digit follows. */
const FORMULA = /^(?:\$\$([^]+?)\$\$|\\\[([^]+?)\\\]|\\\((.+?)\\\)|\$(?!\s)([^$\n`]+?)(?<!\s)\$(?![\w{(]))/;

const escape = (text: string): string => text.replace(/[&<>"]/g, (it) => `&#${it.charCodeAt(0)};`);

function maths(level: "block" | "inline"): TokenizerAndRendererExtension {
  return {
    name: `${level}-maths`,
    level,
    start: (text) => (level === "inline" ? text.match(/\$|\\[([]/)?.index : undefined),
    tokenizer(text) {
      const [raw, ...groups] = FORMULA.exec(text) ?? [];
      const isDisplayed = Boolean(groups[0] ?? groups[1]);
      if (!raw || (level === "block" && !isDisplayed)) return undefined;
      return { type: `${level}-maths`, raw, tex: groups.join(""), isDisplayed };
    },
    renderer: ({ raw, tex, isDisplayed }) =>
      `<span class="${isDisplayed ? "displayed" : ""}" data-tex="${escape(tex)}">${escape(raw)}</span>`,
  };
}

const markdown = new Marked({
  breaks: true,
  extensions: [maths("block"), maths("inline")],
  // Markup is shown as it was typed.
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
    // Loading a picture from elsewhere would tell that site what is in its URL.
    image: ({ href, text }) => `<a href="${escape(href)}" data-picture>${escape(text || href)}</a>`,
  },
});

export function sanitise(html: string): DocumentFragment {
  const allowed = { ALLOWED_TAGS: TAGS.split(" "), ALLOWED_ATTR: ATTRIBUTES, ALLOW_DATA_ATTR: false };
  return DOMPurify.sanitize(html, { ...allowed, RETURN_DOM_FRAGMENT: true }) ?? new DocumentFragment();
}

export const render = (text: string): DocumentFragment => sanitise(markdown.parse(text, { async: false }));
