import { render } from "preact";
import { App } from "./ui/App";
import { guardClicks } from "./ui/clickGuard";

guardClicks();
render(<App />, document.body);
