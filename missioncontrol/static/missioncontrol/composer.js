// The box that messages are written in. The @-picker ticks a `targets` field and leaves nothing in the text.

const form = document.getElementById("composer");
const box = document.getElementById("text");
const picker = document.getElementById("picker");
const DRAFT = `draft:${location.pathname}`;
const TOUCH = matchMedia("(pointer: coarse)").matches;

const fieldsNamed = (name) => [...form.querySelectorAll(`[name=${name}]`)];
const mention = () => box.value.slice(0, box.selectionStart).match(/(?<=^|\s)@([^@\n]*)$/);
const chosenOption = () => picker.querySelector("[aria-selected=true]");

let key, sending;

// A message that is sent again unchanged has the same key, so a lost answer cannot post it twice.
function noteChange() {
  key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  sessionStorage.setItem(DRAFT, box.value.slice(0, 100_000));
}

function offerMembers() {
  const typed = mention()?.[1].toLowerCase();
  const matches = ({ checked, dataset }) => !checked && ` ${dataset.name.toLowerCase()}`.includes(` ${typed}`);
  showOptions(typed === undefined ? [] : fieldsNamed("targets").filter(matches));
}

function showOptions(targets) {
  picker.replaceChildren(
    ...targets.map(({ value, dataset }) => {
      const option = Object.assign(document.createElement("li"), { id: `option-${value}`, role: "option", value });
      option.append(document.querySelector(`[data-agent="${value}"] .avatar`).cloneNode(true), dataset.name);
      return option;
    }),
  );
  picker.hidden = !targets.length;
  highlight(picker.firstChild);
}

function highlight(option) {
  for (const other of picker.children) other.ariaSelected = other === option;
  if (option) box.setAttribute("aria-activedescendant", option.id);
  else box.removeAttribute("aria-activedescendant");
  option?.scrollIntoView({ block: "nearest" });
}

function pick(option) {
  form.querySelector(`#target-${option.value} input`).checked = true;
  if (mention()) box.setRangeText("", mention().index, box.selectionStart, "end");
  showOptions([]);
  noteChange();
}

function steerPicker(pressed) {
  if (pressed === "ArrowDown") highlight(chosenOption().nextSibling ?? picker.firstChild);
  else if (pressed === "ArrowUp") highlight(chosenOption().previousSibling ?? picker.lastChild);
  else if (pressed === "Enter" || pressed === "Tab") pick(chosenOption());
  else if (pressed === "Escape") showOptions([]);
  else return false;
  return true;
}

function press(event) {
  if (event.isComposing) return;
  if (!picker.hidden && steerPicker(event.key)) {
    event.preventDefault();
    event.stopPropagation();
  } else if (event.key === "Enter" && !(event.shiftKey || event.ctrlKey || event.metaKey || TOUCH)) {
    event.preventDefault();
    if (box.value.trim()) form.requestSubmit();
  } else if (event.key === "Backspace" && !box.value && !event.repeat) {
    [...form.querySelectorAll(".chip :checked")].at(-1)?.click();
  }
}

function change({ target }) {
  if (target.id === "intent") form.expects_reply.checked = ["request", "handoff"].includes(target.value);
  if (target.id === "attach" && target.value) {
    form.querySelector(`#attached-${target.value} input`).checked = true;
    target.value = "";
  }
  if (target.matches("#attach, .chip input")) box.focus();
  if (target !== box) noteChange();
}

function replyTo(button) {
  const author = button.closest("header").querySelector("strong").textContent;
  Object.assign(form.reply_to, { value: button.dataset.reply, checked: true });
  form.reply_to.nextSibling.textContent = `Replying to ${author === "You" ? "yourself" : author}`;
  noteChange();
  box.focus();
}

// Only what was sent is cleared. The switches and the thread stay as they are.
function clear() {
  if (box.value.startsWith(sending.text)) box.value = box.value.slice(sending.text.length);
  for (const chip of sending.chips) chip.checked = false;
  if (form.intent) [form.intent.value, form.expects_reply.checked] = ["request", true];
  noteChange();
  document.dispatchEvent(new CustomEvent("chat:sent", { detail: sending }));
}

if (form) {
  box.value ||= sessionStorage.getItem(DRAFT) ?? "";
  noteChange();
  if (!TOUCH) box.focus();
  box.addEventListener("keydown", press);
  box.addEventListener("input", noteChange);
  box.addEventListener("input", offerMembers);
  box.addEventListener("blur", () => showOptions([]));
  picker.addEventListener("mousedown", (event) => {
    event.preventDefault(); // The box keeps the focus.
    if (event.target.closest("li")) pick(event.target.closest("li"));
  });
  form.addEventListener("change", change);
  form.addEventListener("htmx:configRequest", ({ detail }) => {
    detail.parameters.key = key;
    sending = { key, text: box.value, chips: form.querySelectorAll(".chip :checked") };
  });
  form.addEventListener("action:done", clear);
  document.addEventListener("click", ({ target }) => target.matches("[data-reply]") && replyTo(target));
}
