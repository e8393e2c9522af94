// JSON that keeps 64-bit integers exact, which a JavaScript number can't.

/** An integer too large for a number. It stringifies to its own digits. */
export interface BigNumber {
  readonly rawJSON: string;
}
export type Json = null | boolean | number | BigNumber | string | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json | undefined;
}

declare global {
  interface JSON {
    rawJSON?: (text: string) => BigNumber;
    isRawJSON?: (value: unknown) => boolean;
  }
}

const isInexact = (value: unknown) => Number.isInteger(value) && !Number.isSafeInteger(value);

export function parse(text: string): unknown {
  // A reviver is slow, so only text that may need one gets it.
  if (!/[\s:,[-]\d{16}|^\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value: unknown, context?: { source?: string }) => {
    return (isInexact(value) && context?.source && JSON.rawJSON?.(context.source)) || value;
  });
}

/** Parses what a person typed into the named box. */
export function parseTyped(text: string, name: string): Json {
  try {
    return parse(text) as Json;
  } catch (cause) {
    throw new Error(`${name} must be JSON: ${(cause as Error).message}`, { cause });
  }
}

/** Makes a request's body. A browser without JSON.rawJSON has rounded large integers, which must not be stored. */
export function serialize(body: object): string {
  if (JSON.rawJSON) return JSON.stringify(body);
  return JSON.stringify(body, (_, value: unknown) => {
    if (isInexact(value)) throw new Error("This browser would round an integer beyond 2^53. Use a newer one.");
    return value;
  });
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON?.(value);
}

export const pretty = (value: unknown) => JSON.stringify(value ?? null, null, 2);

/** A string as it is, and anything else as JSON. */
export const asText = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value ?? null));
