// Everything that a link should restore lives in the address's fragment, which never reaches the server.
import { signal } from "@preact/signals";

const singles = ["graph", "thread", "branch", "at", "tab", "call", "page", "evaluation", "base"] as const;
const lists = ["open", "before", "after"] as const;

export type RouteList = (typeof lists)[number];
/** "branch" is a branch's last checkpoint and "at" the selected one; the lists name subgraphs and breakpoints. */
export type Route = Partial<Record<(typeof singles)[number], string>> & Record<RouteList, string[]>;

function read(): Route {
  const params = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries([
    ...singles.map((name) => [name, params.get(name) || undefined]),
    ...lists.map((name) => [name, params.getAll(name)]),
  ]) as Route;
}

export const route = signal(read());
addEventListener("hashchange", () => (route.value = read()));

/** The address of the present route with some changes. */
export function href(changes: Partial<Route>): string {
  const params = new URLSearchParams();
  for (const [name, value] of Object.entries({ ...route.value, ...changes })) {
    for (const item of [value].flat()) if (item) params.append(name, item);
  }
  return `#${params.toString()}`;
}

/** Changes the route. Only a move to another graph, thread or page is worth a press of the Back button. */
export function go(changes: Partial<Route>) {
  const moved = (["graph", "thread", "page"] as const).some(
    (name) => name in changes && changes[name] !== route.value[name],
  );
  history[moved ? "pushState" : "replaceState"](null, "", href(changes));
  route.value = read();
}

/** Corrects the route, and leaves nothing of the wrong one to go back to. */
export function redirect(changes: Partial<Route>) {
  history.replaceState(null, "", href(changes));
  route.value = read();
}

export function toggle(list: RouteList, item: string) {
  const items = route.value[list];
  go({ [list]: items.includes(item) ? items.filter((other) => other !== item) : [...items, item] });
}

export const latest = { branch: undefined, at: undefined };
export const toThread = (thread?: string) => ({ ...latest, thread, call: undefined, page: undefined });
export const toGraph = (graph?: string) => ({ ...toThread(), graph, open: [], before: [], after: [] });
