import { useId } from "preact/hooks";
import { asText } from "../../api/json";
import { choicesOf, controlOf, membersOf, type Control, type Field } from "../../model/form";

const hints: Partial<Record<Control, string>> = { lines: "one per line", json: "JSON", any: "JSON or text" };

/** The controls for one value of a schema. The browser holds what is typed, for `read` to collect. */
export function SchemaField({ field, root = false }: { field: Field; root?: boolean }) {
  const id = useId();
  const { label, schema, required } = field;
  const control = controlOf(schema);
  if (control === "group") {
    return (
      <fieldset class={root ? "fields" : "fields nested"}>
        {!root && <legend>{schema.title ?? label}</legend>}
        {membersOf(field).map((member) => (
          <SchemaField key={member.name} field={member} />
        ))}
      </fieldset>
    );
  }
  return (
    <div class="field">
      <label for={id}>{schema.title ?? label}</label>
      {hints[control] && <span class="hint">{hints[control]}</span>}
      {control === "flag" && required ? (
        <input id={id} name={field.name} type="checkbox" value="0" defaultChecked={schema.default === true} />
      ) : (
        <Input id={id} field={field} control={control} />
      )}
      {schema.description && <p class="hint">{schema.description}</p>}
    </div>
  );
}

function Input({ id, field: { name, schema }, control }: { id: string; field: Field; control: Control }) {
  const shared = { id, name, placeholder: schema.default === undefined ? undefined : asText(schema.default) };
  switch (control) {
    case "choice":
    case "flag":
      return (
        <select id={id} name={name}>
          <option value="">Not set</option>
          {choicesOf(schema).map((choice, i) => (
            <option value={i}>{asText(choice)}</option>
          ))}
        </select>
      );
    case "number": {
      const step = [schema.type].flat().includes("integer") ? 1 : "any";
      return <input {...shared} type="number" step={step} min={schema.minimum} max={schema.maximum} />;
    }
    case "time":
      return <input {...shared} type="datetime-local" />;
    default:
      return <textarea {...shared} rows={1} spellcheck={false} class={control === "json" ? "code" : undefined} />;
  }
}
