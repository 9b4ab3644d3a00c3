// The shell: asks for a key, and draws the view that the link names.

import { closeDialog, drawDialog } from "./actions.js";
import { activity } from "./activity.js";
import { alerts } from "./alerts.js";
import { apps } from "./apps.js";
import { h, render } from "./dom.js";
import { keepFocus } from "./focus.js";
import { checks, jobs } from "./jobs.js";
import { locks } from "./locks.js";
import { mail } from "./mail.js";
import { here, linkTo } from "./place.js";
import { Session } from "./session.js";
import { silences } from "./silences.js";
import { code, empty, exact, loaded } from "./widgets.js";

/** Each has a `title`, the `route` that it needs, `list(session, params)` and `one(session, name, params)`. */
const VIEWS = { alerts, apps, jobs, checks, locks, mail, silences, activity };
const LIMITS = ["apps", "jobs", "locks", "alerts", "inboxes"];
const TYPING_MS = 250;

let session = null;
let refusal = "";
let isPressed = false;
let lastOpened;
let typing = null; // What the filter holds, until the link does.

function signIn(key, why = "") {
  session?.end();
  if (key) sessionStorage.setItem("dibs-key", key);
  else sessionStorage.removeItem("dibs-key");
  session = key ? new Session(key, { changed: draw, refused: (why) => signIn(null, why) }) : null;
  refusal = why;
  stopTyping();
  render(document.body, []);
  draw();
  document.getElementById("key")?.focus();
}

function forgetKey() {
  history.replaceState(null, "", location.pathname); // The link names what the key saw.
  signIn(null);
}

function draw() {
  if (isPressed) return; // Nothing may move between a press and its release.
  render(document.body, session ? session.watching(drawConsole) : drawSignIn());
  // Only once: `close` is heard late, and to open it again meanwhile would lose the focus.
  const dialog = document.querySelector("dialog");
  if (dialog && dialog !== lastOpened) (lastOpened = dialog).showModal();
  keepFocus();
}

const drawHeader = (...children) =>
  h("header", {}, h("h1", {}, h("img", { src: "page/icon.svg", alt: "", width: 20, height: 20 }), "Dibs"), children);

function drawSignIn() {
  document.title = "Dibs";
  const submit = (event) => (event.preventDefault(), signIn(event.target.elements.key.value.trim()));
  return [
    drawHeader(),
    h("main", {},
      h("form", { id: "sign-in", class: "card", submit },
        h("label", { for: "key" }, "API key"),
        h("p", { class: "muted" }, code("dibs key create --scope read"), " makes one. It stays in this tab."),
        h("div", { class: "fields" },
          h("input", { id: "key", type: "password", autocomplete: "off", required: true, pattern: "\\s*[!-~]+\\s*" }),
          h("button", { class: "primary" }, "Open")),
        refusal && h("p", { class: "error", role: "alert" }, refusal))),
  ];
}

function drawConsole() {
  const place = here();
  const allowed = Object.keys(VIEWS).filter((name) => session.may(VIEWS[name].route));
  const current = Object.hasOwn(VIEWS, place.view) ? place.view : (allowed[0] ?? "alerts");
  const firing = allowed.includes("alerts") ? alerts.countFiring(session) : 0;
  document.title = `${firing ? `(${firing}) ` : ""}${place.name || VIEWS[current].title} · Dibs`;
  const tab = (name) =>
    h("a", { key: name, href: linkTo(name), "aria-current": name === current && "page" },
      VIEWS[name].title,
      name === "alerts" && firing > 0 && h("span", { class: "count", title: "Firing" }, firing));
  const content = loaded(session.me, (me) => drawView(VIEWS[current], { ...place, view: current }, me));
  return [
    drawHeader(
      h("nav", { "aria-label": "Views" }, allowed.map(tab)),
      h("div", { id: "signed-in" },
        drawName(session.me.data),
        h("button", { id: "sign-out", class: "quiet", click: forgetKey }, "Forget key"))),
    h("main", { key: `${current}/${place.name}`, class: "stack", tabindex: -1 }, content),
    drawMessages(),
    drawDialog(session),
  ];
}

const drawName = (me) =>
  me && h("span", { title: [me.name, me.scopes.join(", "), ...limitsOf(me)].join("\n") }, me.name);

const limitsOf = (me) => LIMITS.filter((kind) => me[kind]).map((kind) => `${kind}: ${me[kind].join(", ")}`);

function drawView(view, { view: viewName, name, params }, me) {
  if (!session.may(view.route)) {
    const scopes = me.needs[view.route].join(" or ");
    const limits = limitsOf(me).join("; ");
    const limit = limits && `, and a key that is not limited to other things (${limits})`;
    return empty(`This key may not see ${view.title.toLowerCase()}. That needs the scope ${scopes}${limit}.`);
  }
  if (name) return view.one(session, name, params);
  return [drawFilter(viewName, params), view.list(session, { ...params, q: params.q?.trim() })];
}

function drawFilter(viewName, params) {
  const filterBy = (q) => {
    stopTyping();
    history.replaceState(null, "", linkTo(viewName, "", { ...params, q, after: "" }));
    draw();
  };
  const input = ({ target: { value } }) => {
    stopTyping();
    typing = { value, timer: setTimeout(filterBy, TYPING_MS, value) };
    draw();
  };
  const keydown = (event) => {
    if (event.key !== "Escape") return;
    event.preventDefault(); // The browser would empty it.
    document.querySelector("main").focus({ preventScroll: true });
  };
  const value = typing?.value ?? params.q ?? "";
  const filter = { id: "filter", type: "search", maxlength: 200, placeholder: "Filter  ( / )", value };
  return h("input", { ...filter, "aria-label": "Filter", input, keydown });
}

function stopTyping() {
  clearTimeout(typing?.timer);
  typing = null;
}

/** They stay in view, however far the page is scrolled. */
function drawMessages() {
  const { stale, notice } = session;
  return h("div", { id: "messages", class: "stack", "aria-live": "polite" },
    stale && h("p", { class: "message bad", role: "alert" },
      "This view is stale", stale.loadedAt && `: it was last updated on ${exact(stale.loadedAt)}`,
      `. ${stale.error.message}`),
    notice && h("p", { class: `message ${notice.isError ? "bad" : "good"}` },
      notice.text, h("button", { class: "quiet", click: () => session.show({ notice: null }) }, "Dismiss")),
  );
}

/** `dibs dev` prints a link that holds a key, which must not stay in the address bar. */
function takeKeyFromLink() {
  const key = location.hash.match(/^#key=(.+)/)?.[1];
  if (key) history.replaceState(null, "", location.pathname);
  return key;
}

addEventListener("hashchange", () => {
  const key = takeKeyFromLink();
  stopTyping();
  if (key) signIn(key);
  else if (session) {
    session.notice = null;
    closeDialog(session);
  }
  const hasLostFocus = document.activeElement === document.body;
  if (hasLostFocus) document.querySelector("main")?.focus({ preventScroll: true });
});
addEventListener("keydown", (event) => {
  const isBusy = event.target.matches("input") || session?.dialog;
  if (isBusy || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") {
    event.preventDefault();
    document.getElementById("filter")?.focus();
  }
  document.querySelector("nav")?.children[event.key - 1]?.click();
});
addEventListener("pointerdown", (event) => (isPressed = event.button === 0));
for (const release of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(release, () => {
    isPressed = false;
    setTimeout(draw); // After the click that follows.
  });
}
for (const comeback of ["visibilitychange", "online"]) {
  addEventListener(comeback, () => document.hidden || session?.refresh());
}
setInterval(() => (session?.tick(), draw()), 500);
signIn(takeKeyFromLink() ?? sessionStorage.getItem("dibs-key"));
