// The theme switch, filters and keyboard shortcuts.

import "./actions.js";

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const root = document.documentElement;
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next; // Switching back follows the system again.
  document.cookie = `missioncontrol_theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
}

function moveFocus(step) {
  const items = [...document.querySelectorAll("main :is(.cover, a.title, a.row)")];
  const next = items[items.indexOf(document.activeElement) + step];
  next?.focus();
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-switch-theme]")) switchTheme();
  const opener = target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();
  target.closest("[data-closes]")?.closest("dialog").close();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("form[data-filters] :is(select, [type=checkbox])")) target.form.requestSubmit();
});

let prefix = "";
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter" && (event.metaKey || event.ctrlKey) && target.matches("textarea")) {
    return target.form?.requestSubmit();
  }
  if (event.metaKey || event.ctrlKey || event.altKey || target.closest("input, textarea, select, dialog")) return;
  const keys = prefix + key;
  prefix = keys === "g" ? "g " : "";
  if (keys === "j" || keys === "k") return moveFocus(keys === "j" ? 1 : -1);
  const control = [...document.querySelectorAll("[data-key]")].findLast((element) => element.dataset.key === keys);
  if (!control) return;
  event.preventDefault();
  if (control.matches("input, textarea")) control.focus();
  else control.click();
});
