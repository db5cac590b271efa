/** Loaded for the first formula. */
import katex from "katex";

export function typeset(element: HTMLElement): void {
  const displayMode = element.classList.contains("displayed");
  const options = { displayMode, throwOnError: false, strict: false, maxSize: 20, errorColor: "currentColor" };
  katex.render(element.dataset.tex ?? "", element, options);
}
