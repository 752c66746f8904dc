// Comments on lines of a diff. They are fields of the task's decision form, so they go wherever its note goes.

const drafts = () => [...document.querySelectorAll(".comment textarea")].filter((field) => field.value.trim());
const LINE_BUTTON = ".piece > :not(.comment) > button";

function openComment(button, form) {
  const row = button.parentNode;
  if (!row.nextElementSibling?.matches(".comment")) {
    const box = document.getElementById("comment").content.firstElementChild.cloneNode(true);
    const [place, line, text] = box.querySelectorAll("input, textarea");
    place.value = `${row.closest("[data-path]").dataset.path}, ${button.value}`;
    line.value = row.querySelector("code").textContent.slice(0, 300);
    text.ariaLabel = `Your comment on ${button.value}`;
    for (const field of [place, line, text]) field.setAttribute("form", form);
    row.after(box);
  }
  row.nextElementSibling.querySelector("textarea").focus();
}

document.addEventListener("click", ({ target }) => {
  const [button, diff] = [target.closest(LINE_BUTTON), target.closest("[data-comments]")];
  if (button && diff) openComment(button, diff.dataset.comments);
  if (target.closest("[data-discard]")) target.closest(".comment").remove();
});

document.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !event.target.matches(LINE_BUTTON)) return;
  event.preventDefault();
  const buttons = [...document.querySelectorAll(LINE_BUTTON)];
  buttons[buttons.indexOf(event.target) + step]?.focus();
});

document.addEventListener("action:done", ({ target }) => {
  if (target.closest("#decision")) document.querySelectorAll(".comment").forEach((box) => box.remove());
});

addEventListener("beforeunload", (event) => drafts().length && event.preventDefault());
