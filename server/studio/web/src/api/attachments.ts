// A state comes with an id in place of each large attachment, so that its bytes are fetched only once.
import { key, path, send } from "./http";
import { isObject, type JsonObject } from "./json";

/** The header that asks for such ids. */
export const byReference = { prefer: "attachments=reference" };

export function base64Of(blob: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => {
      const url = reader.result as string;
      resolve(url.slice(url.lastIndexOf(",") + 1));
    };
    reader.onerror = () => reject(reader.error ?? new Error("It can't be read."));
    reader.readAsDataURL(blob);
  });
}

/** The attachments of the thread that was read last, and the key that it was read with. */
let fetched = { owner: "", contents: new Map<string, string>() };

function* referencesIn(value: unknown): Generator<JsonObject & { attachment_id: string }> {
  if (!Array.isArray(value) && !isObject(value)) return;
  const id = isObject(value) && value.attachment_id;
  if (typeof id === "string" && /^[0-9a-f]+-[0-9a-f]{16}$/.test(id)) yield value as { attachment_id: string };
  for (const member of Object.values(value)) yield* referencesIn(member);
}

/** Puts the attachments' bytes back into a state, in place. It throws if the thread's state lacks one. */
export async function restoreAttachments(state: unknown, thread: string, checkpoint?: string | null) {
  const owner = JSON.stringify([thread, key.peek()]);
  if (fetched.owner !== owner) fetched = { owner, contents: new Map() };
  const { contents } = fetched;
  const query = checkpoint ? path`?checkpoint_id=${checkpoint}` : "";
  for (const block of [...referencesIn(state)]) {
    const id = block.attachment_id;
    if (!contents.has(id)) {
      const response = await send(path`threads/${thread}/attachments/${id}` + query, {});
      contents.set(id, await base64Of(await response.blob()));
    }
    block.base64 = contents.get(id);
    delete (block as JsonObject).attachment_id;
  }
}
