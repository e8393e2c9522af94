// Parses the flowchart on standard input with Mermaid itself, and prints the text of its nodes and edges.
// The argument is a node_modules folder that has mermaid and jsdom.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const require = createRequire(`${process.argv[2]}/`);
const { window } = new (require("jsdom").JSDOM)("");
Object.assign(globalThis, { window, document: window.document });
const { default: mermaid } = await import(pathToFileURL(require.resolve("mermaid")));

const text = readFileSync(0, "utf8");
await mermaid.parse(text);
const { db } = await mermaid.mermaidAPI.getDiagramFromText(text);
// Mermaid holds an entity code in this form until it renders.
const plain = (label) => label.replace(/ﬂ°°(\d+)¶ß/g, (_, code) => String.fromCodePoint(code));
console.log(JSON.stringify({
  nodes: [...db.getVertices().values()].map((node) => plain(node.text)),
  labels: db.getEdges().map((edge) => plain(edge.text)),
}));
