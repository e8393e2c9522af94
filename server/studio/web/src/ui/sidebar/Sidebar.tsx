import { FlaskConical, Inbox, LogOut, Menu, Moon, Plus, Sun } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { dropKey, key } from "../../api/http";
import type { Assistant } from "../../api/types";
import { forgetDrafts } from "../../model/drafts";
import { slugOf } from "../../model/graph";
import { go, href, redirect, route, toGraph, toThread } from "../../model/route";
import { theme, toggleTheme } from "../../model/theme";
import { IconButton } from "../common/IconButton";
import { ThreadList } from "./ThreadList";

/** Leaves nothing of this user's for the next. */
function forgetKey() {
  forgetDrafts();
  redirect({ ...toGraph(), tab: undefined });
  dropKey("missing");
}

export function Sidebar({ assistants, assistant }: { assistants: Assistant[]; assistant: Assistant }) {
  // On a narrow screen all but the header folds away.
  const [unfolded, setUnfolded] = useState(false);
  useEffect(() => setUnfolded(false), [route.value.thread, route.value.page]);
  const dark = theme.value === "dark";
  return (
    <nav class="sidebar" data-unfolded={unfolded} aria-label="Graphs and threads">
      <header class="bar">
        <img src="assets/icon.svg" alt="" width="24" height="24" />
        <h1>
          Gyre <span>Studio</span>
        </h1>
        {key.value !== undefined && <IconButton icon={LogOut} label="Forget the key" onClick={forgetKey} />}
        <IconButton icon={dark ? Sun : Moon} label={dark ? "Light theme" : "Dark theme"} onClick={toggleTheme} />
        <IconButton icon={Menu} label="Graphs and threads" class="menu" onClick={() => setUnfolded(!unfolded)} />
      </header>
      <div class="pick">
        <select aria-label="Graph" value={slugOf(assistant)} onChange={(e) => go(toGraph(e.currentTarget.value))}>
          {assistants.map((one) => (
            <option key={one.assistant_id} value={slugOf(one)}>
              {one.name}
            </option>
          ))}
        </select>
        <a class="button" href={href(toThread())}>
          <Plus /> New thread
        </a>
        <div class="pages">
          <a href={href({ page: "waiting" })} aria-current={route.value.page === "waiting" && "page"}>
            <Inbox /> Waiting
          </a>
          <a href={href({ page: "evaluations" })} aria-current={route.value.page === "evaluations" && "page"}>
            <FlaskConical /> Evaluations
          </a>
        </div>
      </div>
      <ThreadList key={assistant.assistant_id} assistant={assistant} />
    </nav>
  );
}
