// Builds the page into ../dist. With --check it only reports whether ../dist is what a build gives.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { build, type Metafile } from "esbuild";

const dist = resolve("../dist");

/** The licence of each package that the page imports or that those depend on, since some bundle their own. */
function licences(inputs: Metafile["inputs"]): string {
  const names = new Set(
    Object.keys(inputs).flatMap((path) => /node_modules\/((@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? []),
  );
  const texts = [];
  for (const name of names) {
    const folder = join("node_modules", name);
    const manifest = readFileSync(join(folder, "package.json"), "utf8");
    const { version, dependencies = {} } = JSON.parse(manifest) as { version: string; dependencies?: object };
    for (const dependency of Object.keys(dependencies)) names.add(dependency);
    const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
    if (!file) throw new Error(`${name} has no licence file`);
    texts.push(`${name} ${version}\n\n${readFileSync(join(folder, file), "utf8").trim().replaceAll("\r", "")}\n`);
  }
  return texts.sort().join(`\n${"-".repeat(80)}\n\n`);
}

const { outputFiles, metafile } = await build({
  entryPoints: {
    index: "src/index.html",
    "assets/icon": "src/icon.svg",
    "assets/studio": "src/main.tsx",
    "assets/style": "src/styles/index.css",
  },
  loader: { ".html": "copy", ".svg": "copy" },
  outdir: dist,
  target: ["chrome123", "firefox120", "safari17.5"],
  bundle: true,
  minify: true,
  legalComments: "none",
  banner: { js: "// Code generated from ../../web. DO NOT EDIT. Third-party licences are in licenses.txt." },
  metafile: true,
  write: false,
});
const files = new Map(outputFiles.map((file) => [file.path, file.text]));
files.set(join(dist, "assets/licenses.txt"), licences(metafile.inputs));

if (process.argv.includes("--check")) {
  const found = readdirSync(dist, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = new Set([...files.keys(), ...found.map((entry) => join(entry.parentPath, entry.name))]);
  for (const path of paths) {
    if (existsSync(path) && readFileSync(path, "utf8") === files.get(path)) continue;
    console.error(`${path} is out of date: run "npm run build"`);
    process.exitCode = 1;
  }
} else {
  rmSync(dist, { recursive: true, force: true });
  for (const [path, text] of files) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
}
