// Apps: what is live, building and queued, and what was deployed before.

import { details, summary } from "./deployments.js";
import { h } from "./dom.js";
import { linkTo, path, withQuery } from "./place.js";
import { newPublish, publish, rollBack } from "./publishing.js";
import { cancel, freeze, unfreeze, unpublish } from "./stopping.js";
import { ago, badge, beside, buttons, count, facts, loaded, paged, row, section } from "./widgets.js";

export const apps = {
  title: "Apps",
  route: "GET /v1/apps",

  list(session, { q, after }) {
    const source = session.get(withQuery("/v1/apps", { order: "attention", search: q, after }));
    const { total, needing_attention: urgent } = source.data ?? {};
    return [
      beside(
        facts(total > 0 && count(total, "app"), urgent > 0 && `${urgent} failing or frozen`),
        newPublish(session)),
      paged(source, (app) => drawCard(session, app), "No app is published. Run: dibs publish APP"),
    ];
  },

  one(session, name, { after, deployment }) {
    const source = session.get(path`/v1/apps/${name}`);
    // An app that was unpublished is not found, and still has its history.
    const isGone = source.error?.code === "not_found";
    const past = isGone && historyOf(session, name, after);
    const known = isGone ? { data: past.data && { app: name }, error: past.error } : source;
    return loaded(known, (app) => {
      if (deployment) return drawOneDeployment(session, app, deployment);
      return [
        h("h2", {}, name),
        facts(isGone && "It is not published.", app.slug && `slug ${app.slug}`),
        !isGone && [
          buttons(publish(session, app), freeze(session, app), unfreeze(session, app),
            unpublish(session, app)),
          section("Now", h("div", { class: "card" }, drawNow(session, app))),
        ],
        app.queued && section("Queue", drawQueue(session, app)),
        section("History", drawHistory(session, app, after)),
      ];
    });
  },
};

function drawCard(session, app) {
  const page = linkTo("apps", app.app);
  return row(app.app,
    beside(h("h2", {}, h("a", { href: page }, app.app)), publish(session, app)),
    drawNow(session, app),
    app.queued && drawDeployment(session, app, app.queued),
    app.queue_length > 1 && h("a", { href: page }, `${app.queue_length - 1} more queued`),
  );
}

/** The last to end stays in view while the next builds, so that its error can be read. */
function drawNow(session, app) {
  const { freeze, live, building, last } = app;
  const shown = [live, last?.id !== live?.id && last, building].filter(Boolean);
  return [
    freeze && facts([badge("frozen"), freeze.reason],
      freeze.actor && `by ${freeze.actor}`,
      freeze.until && ["ends ", ago(freeze.until)]),
    !live && facts(badge("not live")),
    shown.map((each) => drawDeployment(session, app, each)),
  ];
}

function drawDeployment(session, app, deployment) {
  const actions = [cancel(session, app, deployment), rollBack(session, app, deployment)];
  return h("div", { key: deployment.id }, beside(summary(deployment, app), ...actions));
}

const drawRow = (session, app) => (each) => row(each.id, drawDeployment(session, app, each));

function drawQueue(session, app) {
  const rest = app.queue_length > 1 && session.get(path`/v1/apps/${app.app}/queue`).data?.items;
  const behind = (rest || []).filter(({ id }) => id !== app.queued.id && id !== app.building?.id);
  return h("ul", { class: "stack" }, [app.queued, ...behind].map(drawRow(session, app)));
}

const historyOf = (session, name, after) =>
  session.get(withQuery(path`/v1/apps/${name}/deployments`, { limit: 20, after }), { every: 10 });

function drawHistory(session, app, after) {
  const { data, error } = historyOf(session, app.app, after);
  const items = data?.items.filter(({ status }) => !["queued", "building"].includes(status));
  const source = { data: data && { ...data, items }, error };
  return paged(source, drawRow(session, app), "No deployment has ended yet.");
}

function drawOneDeployment(session, app, id) {
  return [
    h("h2", {}, h("a", { href: linkTo("apps", app.app) }, app.app), " / deployment"),
    loaded(session.get(path`/v1/apps/${app.app}/deployments/${id}`), (deployment) =>
      h("div", { class: "card" }, drawDeployment(session, app, deployment), details(deployment))),
  ];
}
