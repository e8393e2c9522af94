// Markdown is lexed and built into elements. No text is ever parsed as HTML, and none makes the page fetch anything.
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { h, type ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { LongText } from "./portions";

// Text beyond these limits is shown plain, since lexing can take quadratic time.
const maxLength = 30_000;
const maxBrackets = 500;
const maxDepth = 24;

const entities = new Map(Object.entries({ amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: "\u00a0" }));
const decode = (text: string) => text.replace(/&(#?\w+);/g, (whole, name: string) => entities.get(name) ?? whole);

export function Markdown({ text }: { text: string }) {
  return useMemo(() => <div class="markdown">{render(text)}</div>, [text]);
}

function render(text: string): ComponentChildren {
  try {
    const affordable = text.length <= maxLength && text.split("[").length <= maxBrackets;
    if (affordable) return build(new Lexer({ gfm: true, breaks: true }).lex(text), 0);
  } catch {
    // Nesting overflowed the lexer's stack.
  }
  return (
    <p class="plain">
      <LongText text={text} />
    </p>
  );
}

function build(tokens: Token[] | undefined, depth: number): ComponentChildren {
  return tokens?.map((token) => (depth > maxDepth ? token.raw : element(token as MarkedToken, depth + 1)));
}

function element(token: MarkedToken, depth: number): ComponentChildren {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? build(token.tokens, depth) : decode(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return <p>{build(token.tokens, depth)}</p>;
    case "heading":
      return h(`h${Math.min(token.depth + 2, 6)}`, null, build(token.tokens, depth));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, build(token.tokens, depth));
    case "br":
    case "hr":
      return h(token.type, null);
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <pre tabIndex={0}>{token.text}</pre>;
    case "list":
      return token.ordered ? (
        <ol start={Number(token.start)}>{build(token.items, depth)}</ol>
      ) : (
        <ul>{build(token.items, depth)}</ul>
      );
    case "list_item":
      return <li>{build(token.tokens, depth)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token, depth);
    case "link":
      return link(token, build(token.tokens, depth));
    case "image":
      return link(token, `Image: ${token.text || token.href}`);
    default:
      return <span class="plain">{token.raw}</span>;
  }
}

function link({ href, raw }: Tokens.Link | Tokens.Image, children: ComponentChildren) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return raw;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

function table({ header, rows }: Tokens.Table, depth: number) {
  const row = (cells: Tokens.TableCell[]) => (
    <tr>{cells.map((cell) => h(cell.header ? "th" : "td", { class: cell.align }, build(cell.tokens, depth)))}</tr>
  );
  return (
    <table>
      <thead>{row(header)}</thead>
      <tbody>{rows.map(row)}</tbody>
    </table>
  );
}
