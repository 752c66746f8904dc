// Sends each `hx-post` once, and shows its result or the reason that it was refused.

import { refresh } from "./live.js";

const scopeOf = (element) => element.closest("form") ?? element;

function make(tag, className, text) {
  const element = Object.assign(document.createElement(tag), { className });
  const asCode = (textContent) => Object.assign(document.createElement("code"), { textContent });
  element.append(...text.split(/`([^`\n]+)`/).map((piece, index) => (index % 2 ? asCode(piece) : piece)));
  element.dataset.added = "";
  return element;
}

export function toast(text, tone = "good") {
  const element = make("div", `toast ${tone}`, text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), tone === "good" ? 5000 : 12_000);
}

function clearRefusal(scope) {
  scope.querySelectorAll("[data-added][role=alert]").forEach((element) => element.remove());
  scope.querySelectorAll("[aria-invalid]").forEach((field) => field.removeAttribute("aria-invalid"));
}

function showRefusal(scope, { detail, fields = {} }) {
  if (!scope.isConnected || !scope.matches("form")) return toast(detail, "bad");
  const general = Object.keys(fields).length ? [] : [detail];
  for (const [name, cause] of Object.entries(fields)) {
    const [, own, inner] = name.match(/^([^.]*)\.?(.*)$/s);
    const field = scope.querySelector(`[name="${CSS.escape(own)}"]:not([type=hidden])`);
    if (field) {
      field.setAttribute("aria-invalid", "true");
      field.closest("details")?.setAttribute("open", "");
      (field.closest(".field") ?? field.parentNode).append(Object.assign(make("p", "field-error", /\D/.test(inner) ? `${inner}: ${cause}` : cause), { role: "alert" }));
    } else general.push(name === "__all__" ? cause : `${name}: ${cause}`);
  }
  if (general.length) {
    scope.append(Object.assign(make("p", "notice bad lines", general.join("\n")), { role: "alert" }));
    scope.lastChild.scrollIntoView({ block: "nearest" });
  }
  scope.querySelector("[aria-invalid]")?.focus();
}

function answerOf(xhr) {
  if (xhr.getResponseHeader("Content-Type")?.startsWith("application/json")) return JSON.parse(xhr.responseText);
  if (xhr.status === 0) return { detail: "Mission Control does not answer. Check that it is running, then try again." };
  return xhr.status < 400 ? {} : { detail: `That failed with status ${xhr.status}. The server's log has the cause.` };
}

function finish(scope, xhr) {
  const answer = answerOf(xhr);
  scope.removeAttribute("aria-busy");
  clearRefusal(scope);
  if (xhr.status === 0 || xhr.status >= 400) return showRefusal(scope, answer);
  if (answer.go) {
    if (answer.detail) sessionStorage.setItem("toast", answer.detail);
    return location.assign(answer.go);
  }
  if (answer.detail) toast(answer.detail);
  // An answer in HTML, such as a preview, leaves the form as it is. So does one that edits what it shows.
  if ("detail" in answer && scope.matches("form:not([data-keep])")) scope.reset();
  htmx.trigger(scope, "action:done");
  refresh();
}

document.addEventListener("htmx:configRequest", ({ detail }) => {
  detail.headers["X-CSRFToken"] = document.cookie.match(/missioncontrol_csrf=(\w+)/)?.[1];
  if (detail.elt.dataset.asks) detail.parameters.note = document.getElementById("confirm-note").value;
});

document.addEventListener("htmx:confirm", (event) => {
  const { elt, verb, question, issueRequest } = event.detail;
  if (verb === "post" && scopeOf(elt).hasAttribute("aria-busy")) return event.preventDefault();
  if (!question) return;
  event.preventDefault();
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = question;
  dialog.querySelector("[value=yes]").textContent = elt.matches("button") ? elt.ariaLabel ?? elt.textContent : "Go ahead";
  dialog.querySelector(".field").hidden = !elt.dataset.asks;
  dialog.querySelector("label").textContent = elt.dataset.asks ?? "";
  dialog.querySelector("form").reset();
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "yes" && issueRequest(true);
  dialog.showModal();
});

document.addEventListener("htmx:beforeSend", ({ detail: { elt, xhr, requestConfig } }) => {
  if (requestConfig.verb !== "post") return;
  const scope = scopeOf(elt);
  scope.setAttribute("aria-busy", "true");
  // On the request and not the element, which a refresh may have removed by the time the answer comes.
  xhr.addEventListener("loadend", () => finish(scope, xhr));
});

// A part of a page that cannot be loaded says why in its place.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.requestConfig.verb === "get" && [400, 404, 409].includes(detail.xhr.status)) detail.shouldSwap = true;
});

if (sessionStorage.getItem("toast")) toast(sessionStorage.getItem("toast"));
sessionStorage.removeItem("toast");
