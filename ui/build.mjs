// Bundles the app into the crate, so that building Rhea needs no Node. With a folder, writes there.
import { cp, readFile, readdir, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";

const outdir = process.argv[2] ?? "../src/ui/assets";
await rm(outdir, { recursive: true, force: true });
await build({
  entryPoints: { app: "src/main.tsx", style: "src/styles/all.css" },
  outdir,
  bundle: true,
  splitting: true,
  format: "esm",
  minify: true,
  target: "es2023",
  legalComments: "none",
  assetNames: "[name]",
  // Every browser that runs the app reads WOFF2.
  loader: { ".woff2": "file", ".woff": "empty", ".ttf": "empty" },
  chunkNames: "[name]-[hash]",
});
await cp("public", outdir, { recursive: true });

const { dependencies } = JSON.parse(await readFile("package.json", "utf8"));
const licences = Object.entries(dependencies).map(async ([name, version]) => {
  const files = await readdir(`node_modules/${name}`);
  const file = files.sort().find((it) => /^licen[cs]e/i.test(it));
  return `${name} ${version}\n\n${await readFile(`node_modules/${name}/${file}`, "utf8")}`;
});
await writeFile(`${outdir}/licences.txt`, (await Promise.all(licences)).join("\n\n----\n\n"));
