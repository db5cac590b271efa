/** Loaded for the first block of code. */
import hljs from "highlight.js/lib/core";
import bash from "highlight.js/lib/languages/bash";
import cpp from "highlight.js/lib/languages/cpp";
import ini from "highlight.js/lib/languages/ini";
import javascript from "highlight.js/lib/languages/javascript";
import json from "highlight.js/lib/languages/json";
import julia from "highlight.js/lib/languages/julia";
import latex from "highlight.js/lib/languages/latex";
import python from "highlight.js/lib/languages/python";
import r from "highlight.js/lib/languages/r";
import rust from "highlight.js/lib/languages/rust";
import sql from "highlight.js/lib/languages/sql";
import typescript from "highlight.js/lib/languages/typescript";
import yaml from "highlight.js/lib/languages/yaml";

const MAX_CHARS = 50_000;
const languages = { bash, cpp, ini, javascript, json, julia, latex, python, r, rust, sql, typescript, yaml };
Object.entries(languages).forEach(([name, language]) => hljs.registerLanguage(name, language));

/** As HTML, if the language is known. */
export function highlight(code: string, language: string): string | undefined {
  return hljs.getLanguage(language) && code.length < MAX_CHARS ? hljs.highlight(code, { language }).value : undefined;
}
