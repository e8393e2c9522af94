import { Download, FolderOpen } from "lucide-preact";
import { count } from "../../model/format";
import { contentOfFile, download, filesIn, textOf } from "../../model/files";
import type { Thread } from "../../model/thread";
import { Empty } from "../common/Empty";
import { Fold } from "../common/Fold";
import { LongList, LongText } from "../common/portions";

/** The thread's workspace at the checkpoint on show. */
export function Files({ thread }: { thread: Thread }) {
  const files = [...filesIn(thread.shown.value?.values)];
  if (files.length === 0) {
    return <Empty icon={FolderOpen} title="No files" text="At this step the thread's workspace is empty." />;
  }
  return (
    <div class="scroll file-list" role="tabpanel" aria-label="Files">
      <LongList items={files} noun="file">
        {([path, writes]) => (
          <Fold key={path} summary={<span class="title">{path}</span>}>
            <File path={path} read={() => contentOfFile(writes)} />
          </Fold>
        )}
      </LongList>
    </div>
  );
}

function File({ path, read }: { path: string; read: () => Uint8Array<ArrayBuffer> }) {
  const data = read();
  const text = textOf(data);
  return (
    <>
      {text && (
        <p class="raw code">
          <LongText text={text} />
        </p>
      )}
      <button class="link" onClick={() => download(path.split("/").at(-1) ?? path, data)}>
        <Download /> Download {count(data.length, "byte")}
      </button>
    </>
  );
}
