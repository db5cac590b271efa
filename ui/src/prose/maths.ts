/** Loaded for the first formula. */
import katex from "katex";

const MAX_CHARS = 3000;
const AT_ONCE = 30;
/** A few macros can grow into more than a page can lay out. */
const DEFINITION = /\\(?:[egx]?def|let|futurelet|(?:re)?newcommand|providecommand)(?![a-z])/i;

/** A formula that is left out stays as it was typed. */
export async function typeset(elements: HTMLElement[]): Promise<void> {
  for (const [at, element] of elements.entries()) {
    const [tex, displayMode] = [element.dataset.tex ?? "", element.classList.contains("displayed")];
    if (at % AT_ONCE === AT_ONCE - 1) await new Promise((resolve) => setTimeout(resolve));
    if (tex.length > MAX_CHARS || DEFINITION.test(tex) || !element.isConnected) continue;
    katex.render(tex, element, {
      displayMode,
      throwOnError: false,
      strict: false,
      maxSize: 20,
      errorColor: "currentColor",
    });
  }
}
