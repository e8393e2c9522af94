import { KeyRound } from "lucide-preact";
import { setKey } from "../api/http";
import { Alert } from "./common/Alert";
import { Empty } from "./common/Empty";
import { entry, focusOnMount, submitTo } from "./hooks";

export function KeyPrompt({ wrong }: { wrong: boolean }) {
  return (
    <Empty icon={KeyRound} title="This server needs a key" text="It stays in this tab, and goes only to this server.">
      <form class="key stack" onSubmit={submitTo((form) => setKey(entry(form, "key").trim()))}>
        <input
          ref={focusOnMount}
          name="key"
          type="password"
          aria-label="API key"
          placeholder="API key"
          autocomplete="off"
          required
        />
        <Alert text={wrong && "The server refused that key."} />
        <button class="primary">Connect</button>
      </form>
    </Empty>
  );
}
