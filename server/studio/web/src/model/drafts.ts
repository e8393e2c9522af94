// What a person has typed and not yet sent. It lasts as long as the tab does.
import { signal } from "@preact/signals";

/** A form's entries, by the names of its controls. */
export type Draft = Partial<Record<string, string>>;

const prefix = `gyre:draft:${location.pathname}:`;
/** Session storage is small, so a draft that does not fit there lasts until a reload. */
const oversized = new Map<string, Draft>();

export const readDraft = (name: string) =>
  oversized.get(name) ?? (JSON.parse(sessionStorage.getItem(prefix + name) ?? "{}") as Draft);

export function writeDraft(name: string, draft: Draft) {
  oversized.delete(name);
  sessionStorage.removeItem(prefix + name);
  if (Object.keys(draft).length === 0) return;
  try {
    sessionStorage.setItem(prefix + name, JSON.stringify(draft));
  } catch {
    oversized.set(name, draft);
  }
}

/** The settings that runs are given, as JSON text. */
export const settings = signal("");

export function changeSettings(text: string) {
  settings.value = text;
  writeDraft("settings", { text });
}

export function forgetDrafts() {
  oversized.clear();
  for (const name of Object.keys(sessionStorage)) if (name.startsWith(prefix)) sessionStorage.removeItem(name);
  settings.value = "";
}

/** Drops all that was typed, unless it was this user who typed it. Their key may be a new one. */
export function claimDrafts(identity: string) {
  if (readDraft("owner").identity !== identity) forgetDrafts();
  writeDraft("owner", { identity });
  settings.value = readDraft("settings").text ?? "";
}
