import { Paperclip, X } from "lucide-preact";
import { useRef } from "preact/hooks";
import { IconButton } from "../common/IconButton";

export function AttachButton({ onPick }: { onPick: (files: File[]) => void }) {
  const picker = useRef<HTMLInputElement>(null);
  return (
    <>
      <IconButton icon={Paperclip} label="Attach files" onClick={() => picker.current?.click()} />
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget: input }) => {
          onPick([...(input.files ?? [])]);
          input.value = ""; // so that the same file can be picked again
        }}
      />
    </>
  );
}

/** The files that will go with the next message. */
export function AttachedFiles({ files, onRemove }: { files: File[]; onRemove: (file: File) => void }) {
  if (files.length === 0) return null;
  return (
    <ul class="files" aria-label="Attached files">
      {files.map((file) => (
        <li>
          <Paperclip />
          <span class="title">{file.name}</span>
          <IconButton icon={X} label={`Remove ${file.name}`} onClick={() => onRemove(file)} />
        </li>
      ))}
    </ul>
  );
}
