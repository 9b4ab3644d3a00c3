// Leases an inbox, and waits for its mail.

import { MS, OBJECT, SIGNAL, TEXT, WHOLE, check, checked, either, kind } from "./dibs-arguments.js";
import { DibsError, post, withQuery } from "./dibs-connection.js";
import { lacks, readable } from "./dibs-messages.js";
import { inSeconds, now, sleepUntil } from "./dibs-time.js";

/** @import * as Api from "./dibs.js" */
/** @import { Connected, Connection } from "./dibs-connection.js" */

const MESSAGE = kind("a message or its id", (value) => typeof idOf(value) === "string");
const LEASE_OPTIONS = { duration: either(TEXT, MS), timeout: MS, signal: SIGNAL };
const WAIT_OPTIONS = { subject: TEXT, from: TEXT, after: MESSAGE, timeout: MS, signal: SIGNAL };
const LIST_OPTIONS = { subject: TEXT, from: TEXT, atLeast: WHOLE, timeout: MS, signal: SIGNAL };
const NONE_OPTIONS = { subject: TEXT, from: TEXT, after: MESSAGE, within: MS, signal: SIGNAL };
const LONGEST_THROTTLING_MS = 120_000;
const LEASE_ENDED = {
  code: "lease_ended",
  detail: "The lease ended before the time was up, so mail may have gone unseen. Give it a longer `duration`.",
};

/** @param {Api.Message | string} [message] */
const idOf = (message) => (typeof message === "string" ? message : message?.id);

/** @type {Connected<Api.Dibs["lease"]>} */
export async function lease(connection, inbox = "default", options) {
  check('lease("default", { duration, timeout, signal })', "inbox", inbox, TEXT);
  const { duration, timeout = 600_000, signal } = checked("lease(inbox, …)", options, LEASE_OPTIONS);
  const path = `/v1/inboxes/${encodeURIComponent(inbox)}/leases`;
  const request = post({ duration: inSeconds(duration) }, signal);
  // With `waited`, Dibs does not count the last request as one more refusal.
  const lease = await waitFor(connection, path, { waited: inSeconds(timeout) }, request, timeout);
  const at = `/v1/leases/${encodeURIComponent(lease.id)}`;
  /** @type {(query: object, signal: AbortSignal | undefined, timeout: number) => Promise<Api.Message>} */
  const next = async (query, signal, timeout) =>
    readable(await waitFor(connection, `${at}/message`, query, { signal }, timeout));
  /** @type {Pick<Api.Lease, "wait" | "messages" | "expectNone" | "raw" | "attachment" | "release">} */
  const methods = {
    wait: async (options) => {
      const { after, timeout = 60_000, signal, ...wanted } = checked("wait(…)", options, WAIT_OPTIONS);
      return next({ ...wanted, after: idOf(after) }, signal, timeout);
    },
    messages: async (options) => {
      const { atLeast = 0, timeout = 60_000, signal, ...wanted } = checked("messages(…)", options, LIST_OPTIONS);
      const deadline = now() + timeout;
      /** @type {Api.Message[]} */
      const found = [];
      const rest = () => ({ ...wanted, after: found.at(-1)?.id });
      for (;;) {
        const page = await connection.request(withQuery(`${at}/messages`, rest()), { signal });
        found.push(...page.items.map(readable));
        if (page.next) continue;
        if (found.length >= atLeast) return found;
        await next(rest(), signal, deadline - now()).catch((error) => {
          if (error?.code !== "no_matching_message") throw error;
          const detail = `${found.length} of ${atLeast} messages came. ${error.message}`;
          throw new DibsError({ ...error.problem, detail });
        });
      }
    },
    expectNone: async (options) => {
      const { after, within, signal, ...wanted } = checked("expectNone(…)", options, NONE_OPTIONS);
      check("expectNone({ within })", "within", within, MS);
      // Only an answer from after the deadline proves anything, however early polling stops.
      for (const deadline = now() + within; ; await sleepUntil(deadline, signal)) {
        const found = await next({ ...wanted, after: idOf(after) }, signal, deadline - now()).catch((error) => {
          if (error?.code !== "no_matching_message") throw error;
          if (!error.problem.lease_is_open) throw new DibsError(LEASE_ENDED);
        });
        if (found) {
          const detail = `Expected no mail, but this came: ${found.received_at} ${found.from} ${found.subject}`;
          throw new DibsError({ code: "unexpected_mail", detail });
        }
        if (now() >= deadline) return;
      }
    },
    raw: async (message) => download(connection, at, message, "raw"),
    attachment: async (message, which) => {
      check("attachment(message, which)", "message", message, OBJECT);
      const names = message.attachments.map(({ name }) => name);
      const index = typeof which === "number" ? which : names.indexOf(which);
      if (index < 0) lacks(`attachment "${which}"`, "attachments", names);
      return download(connection, at, message, `attachments/${index}`);
    },
    release: async () => void (await connection.request(at, { method: "DELETE" })),
  };
  return { ...lease, ...methods };
}

/**
 * Parallel tests start together, and a throttle says nothing of their mail.
 * @type {(connection: Connection, ...rest: Parameters<Connection["waitFor"]>) => Promise<any>}
 */
async function waitFor(connection, path, query, options, timeout) {
  const deadline = now() + timeout;
  for (; ; await sleepUntil(now() + 1000, options.signal)) {
    try {
      return await connection.waitFor(path, query, options, deadline - now());
    } catch (error) {
      const isThrottled = error instanceof DibsError && error.code === "throttled";
      if (!isThrottled || now() > deadline + LONGEST_THROTTLING_MS) throw error;
    }
  }
}

/** @type {(connection: Connection, at: string, message: Api.Message, part: string) => Promise<Uint8Array>} */
async function download(connection, at, message, part) {
  check("raw(message)", "message", message, MESSAGE);
  const path = `${at}/messages/${encodeURIComponent(`${idOf(message)}`)}/${part}`;
  for (let offset = 0, whole; ; ) {
    const { content, size, next } = await connection.request(withQuery(path, { offset }));
    whole ??= new Uint8Array(size);
    for (const byte of atob(content)) whole[offset++] = byte.charCodeAt(0);
    if (!next) return whole;
  }
}
