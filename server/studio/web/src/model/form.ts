// How a JSON Schema maps to a form's controls, and how the form's entries map back to JSON.
import { parseTyped, type Json } from "../api/json";
import type { Schema } from "../api/types";

export type Control = "choice" | "flag" | "number" | "time" | "text" | "lines" | "group" | "json" | "any";

export interface Field {
  /** The name of its control. Those of a group's members start with it. */
  name: string;
  label: string;
  schema: Schema;
  required: boolean;
}

export function controlOf(schema: Schema): Control {
  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  if (schema.enum) return "choice";
  if (types.length !== 1) return "any";
  switch (types[0]) {
    case "boolean":
      return "flag";
    case "integer":
    case "number":
      return "number";
    case "string":
      return schema.format === "date-time" ? "time" : "text";
    case "array":
      return schema.items && controlOf(schema.items) === "text" ? "lines" : "json";
    default:
      return schema.properties ? "group" : "json";
  }
}

export const choicesOf = (schema: Schema): Json[] => schema.enum ?? [true, false];

export const membersOf = ({ name, schema }: Field): Field[] =>
  Object.entries(schema.properties ?? {}).map(([key, member], i) => ({
    name: `${name}${i}/`,
    label: key,
    schema: member,
    required: schema.required?.includes(key) ?? false,
  }));

/** What a required field stands for when it is left blank. */
function blank({ label, schema }: Field): Json {
  const control = controlOf(schema);
  if (control === "text") return "";
  if (control === "flag") return false;
  if (control === "lines") return [];
  if ([schema.type].flat().includes("null")) return null;
  throw new Error(`${label} needs a value.`);
}

function jsonOrText(text: string, label: string): Json {
  try {
    return parseTyped(text, label);
  } catch (error) {
    // What opens like JSON was meant as JSON, and must not pass as text because of a slip.
    if (/^\s*[[{]/.test(text)) throw error;
    return text;
  }
}

/** Reads a field's value, which is undefined if the field is optional and blank. */
export function read(field: Field, form: FormData): Json | undefined {
  const { name, label, schema, required } = field;
  const control = controlOf(schema);
  if (!required && ![...form].some(([key, value]) => key.startsWith(name) && value !== "")) return undefined;
  if (control === "group") {
    const members = membersOf(field).map((member) => [member.label, read(member, form)] as const);
    return Object.fromEntries(members.filter(([, value]) => value !== undefined));
  }

  const text = (form.get(name) ?? "") as string;
  if (text === "") return blank(field);
  switch (control) {
    case "choice":
    case "flag":
      return choicesOf(schema)[Number(text)];
    case "number":
      return /^-?[1-9]\d*$/.test(text) ? parseTyped(text, label) : Number(text);
    case "time":
      return new Date(text).toISOString();
    case "text":
      return text;
    case "lines":
      return text.split(/\r?\n/).filter((line) => line.trim() !== "");
    case "json":
      return parseTyped(text, label);
    case "any":
      return jsonOrText(text, label);
  }
}
