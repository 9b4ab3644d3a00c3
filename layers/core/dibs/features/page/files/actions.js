// Every action is a button that opens a dialog, which says what will be done before it is.

import { h } from "./dom.js";
import { isRefusal } from "./session.js";

const TYPING_PAUSE_MS = 300;

// Not `randomUUID`, which a page on plain http lacks.
const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * A button, if the key may call `route`. The dialog keeps the `plan` that it was opened with, so
 * a refresh cannot change what is confirmed.
 *
 * plan.title    names the action and its object
 * plan.subject  { seen, read(), gist(it) }: if Dibs refuses with `changed`, the dialog reads it
 *               again, says so and asks again. Give `gist` where Dibs makes no such check: it is
 *               then read on confirming, and its gist must be the same
 * plan.says     what will happen: paragraphs, or (values, subject) → paragraphs
 * plan.fields   [{ name, label, hint, type, value, required, check(value) → a refusal or nothing }]
 * plan.preview  { body(values), says(answer), path }: a dry run, made whenever its body changes
 * plan.confirm  the word on its button; `isGrave` marks one that takes something away
 * plan.run      async (values, send, subject) → what was done: a sentence, or { text, isError }
 */
export function action(session, route, label, plan) {
  const open = () => {
    const values = Object.fromEntries((plan.fields ?? []).map((f) => [f.name, f.value ?? ""]));
    const dialog = { plan, route, values, subject: plan.subject?.seen, once: randomId() };
    preview(session, dialog);
    session.show({ dialog, notice: null });
  };
  const props = { key: label, type: "button", "aria-label": `${label}: ${plan.title}`, click: open };
  return session.may(route) && h("button", props, label);
}

/** A field's `check`. The API would take a bare number for seconds, which few people mean. */
export const needsUnit = (text) => /\d\.?$/.test(text) && "Add a unit, as in 30m, 2h or 1d.";

/** An optional field, for the event log. */
export const WHY = { name: "reason", label: "Reason", hint: "Optional. It is kept in Activity." };

/** A request that was sent cannot be called back. */
export function closeDialog(session) {
  const { isBusy, plan } = session.dialog ?? {};
  const text = isBusy && `“${plan.title}” may still happen: closing its dialog does not stop it.`;
  session.show({ dialog: null, ...(text && { notice: { text, isError: true } }) });
}

export function drawDialog(session) {
  const { dialog } = session;
  if (!dialog) return null;
  const { plan, values, error } = dialog;
  const says = typeof plan.says === "function" ? plan.says(values, dialog.subject) : plan.says;
  const isAtField = plan.fields?.some((each) => each.name === error?.field);
  // In a field, a second press of Enter would confirm what nobody has read.
  const startsAtBack = plan.fields?.[0] === WHY;
  const submit = (event) => (event.preventDefault(), confirm(session, dialog, event.target));
  const close = () => session.dialog === dialog && closeDialog(session);
  const back = (event) => event.target.closest("dialog").close();
  // The second half of a double click must not confirm what the first found changed.
  const click = (event) => event.detail > 1 && dialog.error?.isChange && event.preventDefault();
  return h("dialog", { key: dialog.id ??= dialog.once, "aria-labelledby": "plan", close },
    h("form", { class: "stack", novalidate: true, submit },
      h("h2", { id: "plan" }, plan.title),
      (plan.fields ?? []).map((each) => drawField(session, dialog, each)),
      says.filter(Boolean).map((each) => h("p", {}, each)),
      plan.preview && h("div", { class: "stack", role: "status" }, dialog.preview.shown),
      error && !isAtField &&
        h("p", { class: error.isChange ? "caution" : "error", role: "alert" }, error.message),
      h("div", { class: "buttons" },
        h("button", { type: "button", name: "back", autofocus: startsAtBack, click: back }, "Back"),
        h("button", { class: plan.isGrave ? "grave" : "primary", "aria-disabled": dialog.isBusy && "true", click },
          dialog.isBusy ? "Working…" : plan.confirm),
      ),
    ),
  );
}

function drawField(session, dialog, { name, label, hint, type = "text" }) {
  const error = dialog.error?.field === name && dialog.error.message;
  const held = type === "checkbox" ? "checked" : "value";
  const input = ({ target }) => {
    Object.assign(dialog, { error: null, once: randomId() });
    dialog.values[name] = target[held];
    preview(session, dialog);
    session.show({});
  };
  const note = `${name}-note`;
  const props = { name, type, [held]: dialog.values[name], autocapitalize: "off", spellcheck: "false" };
  return h("div", { key: name, class: `field ${type}` },
    h("label", {}, label,
      h("input", { ...props, "aria-invalid": error && "true", "aria-describedby": note, input })),
    h("p", { id: note, class: error ? "error" : "muted", role: error && "alert" }, error || hint),
  );
}

const valuesOf = ({ values }) =>
  Object.fromEntries(Object.entries(values).map(([name, each]) => [name, each.trim?.() ?? each]));

function preview(session, dialog) {
  if (!dialog.plan.preview) return;
  const { path, body: bodyFor, says } = dialog.plan.preview;
  const body = bodyFor(valuesOf(dialog));
  const asked = JSON.stringify(body);
  if (dialog.preview?.asked === asked) return;
  const muted = (text) => h("p", { class: "muted" }, text);
  // A late answer lands in an object that is no longer drawn.
  const mine = (dialog.preview = { asked, shown: body && muted("Checking…") });
  setTimeout(async () => {
    if (!body || dialog.preview !== mine || session.dialog !== dialog) return;
    const answer = session.request(`${path}?dry_run=true`, { method: "POST", body });
    mine.shown = await answer.then(says, (error) => muted(error.message));
    session.show({});
  }, TYPING_PAUSE_MS);
}

async function confirm(session, dialog, form) {
  if (dialog.isBusy) return;
  const { plan } = dialog;
  const values = valuesOf(dialog);
  dialog.error = firstFault(plan.fields ?? [], values);
  if (!dialog.error) {
    dialog.isBusy = true;
    session.show({});
    dialog.error = (await findChange(dialog)) ?? (await run(session, dialog, values));
    dialog.isBusy = false;
    if (!dialog.error) form.closest("dialog")?.close();
    else if (session.dialog !== dialog) {
      session.notice = { text: `${plan.title}: ${dialog.error.message}`, isError: true };
    }
  }
  session.refresh();
  form.elements[dialog.error?.isChange ? "back" : dialog.error?.field]?.focus();
}

/** Asks Dibs, since the view may be some seconds behind. */
async function findChange(dialog) {
  if (!dialog.plan.subject?.gist) return null;
  const { read, gist } = dialog.plan.subject;
  const before = gist(dialog.subject);
  try {
    dialog.subject = await read();
  } catch (error) {
    return { message: `${error.message} This try sent nothing.` };
  }
  const message = "This has changed, so nothing was sent. Read it again before you confirm.";
  return gist(dialog.subject) === before ? null : { message, isChange: true };
}

/** Gives the error, if there is one. */
async function run(session, dialog, values) {
  const { plan, route, once } = dialog;
  const send = (path, body) => session.request(path, { method: route.split(" ")[0], body, once });
  try {
    const said = await plan.run(values, send, dialog.subject);
    session.notice = typeof said === "string" ? { text: said } : said;
    return null;
  } catch (error) {
    if (error.code === "changed" && plan.subject) {
      dialog.subject = await plan.subject.read().catch(() => dialog.subject);
      dialog.once = randomId();
      return { message: error.message, isChange: true };
    }
    const doubt = isRefusal(error) ? "" : " It may have been done, so look before you try again.";
    return { field: error.problem?.field, message: error.message + doubt };
  }
}

function firstFault(fields, values) {
  for (const { name, label, required, check } of fields) {
    const message = required && !values[name] ? `${label} is required.` : check?.(values[name]);
    if (message) return { field: name, message };
  }
  return null;
}
