// The console follows the system's light or dark setting until the user asks for the other one.
const STORED = "insignia.theme";
const root = document.documentElement;

export function applyTheme() {
  root.dataset.theme = localStorage.getItem(STORED) ?? "system";
}

export function switchTheme() {
  const opposite = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  if (root.dataset.theme === opposite) localStorage.removeItem(STORED);
  else localStorage.setItem(STORED, opposite);
  applyTheme();
}
