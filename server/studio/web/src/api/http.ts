import { signal } from "@preact/signals";
import { asText, isObject, parse, serialize } from "./json";

const keyName = `gyre:key:${location.pathname}`;

/** Set while the server refuses us: "missing" if we had no key to send. */
export const keyProblem = signal<"missing" | "wrong">();
/** The key that requests carry. It is kept until the tab closes. */
export const key = signal(sessionStorage.getItem(keyName) ?? undefined);

export function setKey(text: string) {
  sessionStorage.setItem(keyName, text);
  key.value = text;
  keyProblem.value = undefined;
}

export function dropKey(problem: "missing" | "wrong") {
  sessionStorage.removeItem(keyName);
  keyProblem.value ??= problem;
  key.value = undefined;
}

/** A header takes one byte for each character, so text goes as its UTF-8. */
const asBytes = (text: string) => String.fromCharCode(...new TextEncoder().encode(text));

/** The server answered, and said no. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

async function refusal(response: Response): Promise<Refusal> {
  const text = await response.text();
  const body = response.headers.get("content-type")?.includes("json") ? parse(text) : text;
  const reason = isObject(body) ? (body.detail ?? body.message ?? body) : body;
  return new Refusal(response.status, asText(reason) || `The server answered with status ${response.status}.`);
}

/** Builds a path in which each substituted value stays one segment. */
export const path = (parts: TemplateStringsArray, ...values: string[]) =>
  String.raw(parts, ...values.map(encodeURIComponent));

/** Sends a request to an address relative to the page, and throws unless it succeeds. */
export async function send(address: string, init: RequestInit): Promise<Response> {
  const sent = key.peek();
  const headers = new Headers(init.headers);
  if (sent !== undefined) {
    // An authentication hook may read either.
    headers.set("x-api-key", asBytes(sent));
    headers.set("authorization", `Bearer ${asBytes(sent)}`);
  }
  const response = await fetch(address, { ...init, headers }).catch((cause: unknown) => {
    throw new Error("Can't reach the server. Is it still running?", { cause });
  });
  if (response.status === 401 && sent === key.peek()) dropKey(sent === undefined ? "missing" : "wrong");
  if (!response.ok) throw await refusal(response);
  return response;
}

export async function call<T = undefined>(method: string, address: string, body?: object, headers = {}): Promise<T> {
  const content = body && { body: serialize(body), headers: { ...headers, "content-type": "application/json" } };
  const text = await (await send(address, { method, headers, ...content })).text();
  return (text ? parse(text) : undefined) as T;
}
