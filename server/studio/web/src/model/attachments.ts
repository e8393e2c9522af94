import { base64Of } from "../api/attachments";
import type { JsonObject } from "../api/json";

/** Well within a request's usual limit, which the server enforces. This only spares the tab a huge read. */
const maxMegabytes = 20;

/** The image formats that the page shows and that models take. */
const isImage = (type: string) => /^image\/(png|jpeg|gif|webp)$/.test(type);

/** Browsers know no type for many kinds of text file. */
const textNames = /\.(txt|md|log|go|py|ts|tsx|rs|java|c|h|sql|ya?ml|toml|jsonl|ini|sh)$/i;

/** Reads a file into a block of a message's content. */
export async function blockOf(file: File): Promise<JsonObject> {
  if (file.size > maxMegabytes * 2 ** 20) throw new Error(`${file.name} is larger than ${maxMegabytes} MiB.`);
  if (file.size === 0) throw new Error(`${file.name} is empty.`);
  const base64 = await base64Of(file).catch((cause: unknown) => {
    throw new Error(`${file.name} can't be read.`, { cause });
  });
  if (isImage(file.type)) return { type: "image", mime_type: file.type, base64 };
  // Windows calls a CSV file a spreadsheet.
  const named = /\.csv$/i.test(file.name) ? "text/csv" : textNames.test(file.name) ? "text/plain" : file.type;
  return { type: "file", mime_type: named || "application/octet-stream", base64, filename: file.name };
}
