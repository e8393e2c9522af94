import { test as nodeTest } from "node:test";

export { default as assert } from "node:assert/strict";
export { setTimeout as sleep } from "node:timers/promises";

export const base = process.env.AGENT_URL?.replace(/\/$/, "");
if (!base) throw new Error("Set AGENT_URL to the base URL of the server under test");

export const graphs = ["approval", "echo", "nested", "slow", "tools"];
export const uuid = () => crypto.randomUUID();
export const json = JSON.stringify;
/** A sleep that only cancellation cuts short within a test's patience. */
export const LONG = 25_000;
export const test = (name, fn) => nodeTest(name, { timeout: 15_000 }, fn);

// Every client gets the key, or a user's token, by way of fetch.
export const key = process.env.AGENT_API_KEY;
export const bareFetch = globalThis.fetch;
globalThis.fetch = (resource, options = {}) => {
  const headers = new Headers(options.headers ?? resource.headers);
  if (key && !headers.has("authorization")) headers.set("authorization", `Bearer ${key}`);
  return bareFetch(resource, { ...options, headers });
};

/** For tests of the graph `desk`, which only Gyre's fixture has. */
export const deskTest = (name, fn) => nodeTest(name, { timeout: 15_000, skip: !process.env.AGENT_DESK }, fn);
