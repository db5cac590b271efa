/** Markdown from a model or a file, as nodes that can do nothing but be read. */
import DOMPurify from "dompurify";
import { Marked, type TokenizerAndRendererExtension } from "marked";

const TAGS = "p br hr h1 h2 h3 h4 h5 h6 ul ol li blockquote pre code em strong del a span table thead tbody tr th td";
const ATTRIBUTES = ["href", "title", "align", "start", "class", "data-tex", "data-picture"];
/** `$5 and $10` is not maths: a formula touches its dollar signs, and no digit follows unless it begins as TeX does. */
const INLINE = /\$(?=[\\^_]|[a-z]\$)[^$\n`]+?(?<!\s)\$|\$(?![\s)/,])[^$\n`]+?(?<![\s(/])\$(?![\w{(])/;
const FORMULA = new RegExp(String.raw`^(?:\$\$(?!\))([^]+?)\$\$|\\\[([^]+?)\\\]|\\\((.+?)\\\)|(${INLINE.source}))`);
const IN_A_CELL = new RegExp(`\`[^\`]+\`|${INLINE.source}`, "g");
const HIDDEN_BAR = "\uE000";
/** Such as a citation, a price range, or a price with words after it. */
const NOT_MATHS = /^(?:\\\[[\d,\s–-]+\\\]|\$\$ [a-z ]+ \$\$|\$\d(?=.* )(?=.*(?:[a-zA-Z]{2}| \| ))[^\\^_{=+<>]*\$)$/;

const escape = (text: string): string => text.replace(/[&<>"]/g, (it) => `&#${it.charCodeAt(0)};`);

function maths(level: "block" | "inline"): TokenizerAndRendererExtension {
  return {
    name: `${level}-maths`,
    level,
    start: (text) => (level === "inline" ? text.match(/\$|\\[([]/)?.index : text.match(/\n *(?:\$\$|\\\[)/)?.index),
    tokenizer(text) {
      const [raw, ...groups] = FORMULA.exec(text) ?? [];
      const isDisplayed = Boolean(groups[0] ?? groups[1]);
      if (!raw || NOT_MATHS.test(raw) || (level === "block" && !isDisplayed)) return undefined;
      return { type: `${level}-maths`, raw, tex: groups[3]?.slice(1, -1) ?? groups.join(""), isDisplayed };
    },
    renderer: ({ raw, tex, isDisplayed }) =>
      `<span class="${isDisplayed ? "displayed" : ""}" data-tex="${escape(tex)}">${escape(raw)}</span>`,
  };
}

/** The stars of `2*3*4` are no emphasis. */
const product: TokenizerAndRendererExtension = {
  name: "product",
  level: "inline",
  start: (text) => text.match(/\d\*\w|\w\*\*?\d/)?.index,
  tokenizer: (text) =>
    /^(?=\d\*\w|\w\*\*?\d)\w(?:\*\*?\w[\w.]*)+/.exec(text)?.map((raw) => ({ type: "text", raw, text: raw }))[0],
};

const markdown = new Marked({
  breaks: true,
  extensions: [maths("block"), maths("inline"), product],
  // Markup is shown as it was typed.
  tokenizer: {
    html: () => undefined,
    tag: () => undefined,
    // A single tilde means "about", and a footnote is no link. `false` leaves the rest to the parser.
    del: (text) => (text.startsWith("~~") ? false : undefined),
    def: (text) => (text.trimStart().startsWith("[^") ? undefined : false),
  },
  // A bar within a formula or code does not end a table's cell.
  hooks: {
    preprocess: (text) =>
      text.replace(/^ *\|.*/gm, (row) =>
        row.replace(IN_A_CELL, (span) => (NOT_MATHS.test(span) ? span : span.replace(/(?<!\\)\|/g, HIDDEN_BAR))),
      ),
    postprocess: (html) => html.replaceAll(HIDDEN_BAR, "|"),
  },
  renderer: {
    // `[1]: URL` is also a list of sources, which must be seen.
    def: ({ raw }) => `<p>${escape(raw)}</p>`,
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
