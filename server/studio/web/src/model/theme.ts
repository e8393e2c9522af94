import { effect, signal } from "@preact/signals";

const name = "gyre:theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const preferred = () => localStorage.getItem(name) ?? (system.matches ? "dark" : "light");

/** "light" or "dark": the system's choice until the user makes one. */
export const theme = signal(preferred());
system.addEventListener("change", () => (theme.value = preferred()));
effect(() => {
  document.documentElement.dataset.theme = theme.value;
});

export function toggleTheme() {
  theme.value = theme.value === "dark" ? "light" : "dark";
  localStorage.setItem(name, theme.value);
}
