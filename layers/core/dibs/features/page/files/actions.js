// Every action is a button that opens a dialog, which says what will be done before it is.

import { h } from "./dom.js";
import { isRefusal } from "./session.js";

// Not `randomUUID`, which a page on plain http lacks.
const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * A button, if the key may call `route`. The dialog keeps the `plan` that it was opened with, so
 * a refresh cannot change what is confirmed.
 *
 * plan.title    names the action and its object
 * plan.subject  { seen, read(), gist(it) }: it is read again on confirming, and if its gist has
 *               changed, the dialog says so and asks again
 * plan.says     what will happen: paragraphs, or (values, subject) → paragraphs
 * plan.fields   [{ name, label, hint, type, value, required, check(value) → a refusal or nothing }]
 * plan.confirm  the word on its button; `isGrave` marks one that takes something away
 * plan.run      async (values, send) → the sentence that says what was done, or { text, isError }
 */
export function action(session, route, label, plan) {
  const open = () => {
    const values = Object.fromEntries((plan.fields ?? []).map((f) => [f.name, f.value ?? ""]));
    const dialog = { plan, route, values, subject: plan.subject?.seen, once: randomId() };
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
      error && !isAtField && h("p", { class: "error", role: "alert" }, error.message),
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

async function confirm(session, dialog, form) {
  if (dialog.isBusy) return;
  const { plan } = dialog;
  const trimmed = Object.entries(dialog.values).map(([name, v]) => [name, v.trim?.() ?? v]);
  const values = Object.fromEntries(trimmed);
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
  if (!dialog.plan.subject) return null;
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
async function run(session, { plan, route, once }, values) {
  const send = (path, body) => session.request(path, { method: route.split(" ")[0], body, once });
  try {
    const said = await plan.run(values, send);
    session.notice = typeof said === "string" ? { text: said } : said;
    return null;
  } catch (error) {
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
