// Sends requests to Dibs: renews the key, backs off from faults, and polls at its pace.

import { noToken } from "./dibs-identity.js";
import { now, sleepUntil, within } from "./dibs-time.js";
import { Watch } from "./dibs-watch.js";

/** @import * as Api from "./dibs.js" */
/** @import { TokenSource } from "./dibs-identity.js" */
/**
 * @typedef {object} Answer
 * @property {any} [content]
 * @property {Api.Problem} [problem]
 * @property {boolean} [mayPass] The problem is a fault, and no refusal.
 * @property {number} [nextAt] When to ask again. Absent if that is pointless.
 * @property {string} [watchUrl] Where hints to ask again come from.
 */
/**
 * A method of Dibs, as a function that takes the connection first.
 * @template {(...args: any[]) => unknown} F
 * @typedef {(connection: Connection, ...args: Parameters<F>) => ReturnType<F>} Connected
 */

const PATIENCE_MS = 60_000;
const LAST_PATIENCE_MS = 5_000;
const ABANDONED_MS = 5_000;
// However fast hints come, reads are this far apart.
const SHORTEST_GAP_MS = 100;

const UNREACHABLE = {
  code: "unreachable",
  detail:
    "Dibs did not answer. Check its URL and the connection, and in a browser that its stack allows this origin.",
};
const NOT_DIBS = {
  code: "unreachable",
  detail:
    "Something other than Dibs answered. Check its URL, and that any proxy passes on the dibs-version header.",
};
const THROTTLED = {
  code: "throttled",
  status: 429,
  detail: "Dibs has too many requests. Try again, or raise the stack's RequestsPerSecond.",
};
const NO_KEY = {
  code: "no_key",
  detail: "The `key` function gave no key in time. Check the server that it asks.",
};

/** @implements {Api.DibsError} */
export class DibsError extends Error {
  /** @param {Api.Problem} problem */
  constructor(problem) {
    super(problem.detail);
    this.name = "DibsError";
    this.problem = problem;
    this.code = problem.code;
  }
}

export class Connection {
  #url;
  #getKey;
  #idTokens;
  #key = "";
  #requestTimeout;

  /**
   * @param {Required<Api.Options>} options
   * @param {TokenSource} [idTokens] With these, `key` is not used.
   */
  constructor({ url, key, requestTimeout }, idTokens) {
    this.#url = url.trim().replace(/\/?(#.*)?$/, ""); // It may be a link into the console.
    this.#getKey = typeof key === "function" ? key : () => key;
    this.#idTokens = idTokens;
    this.#requestTimeout = requestTimeout;
  }

  /** @type {(path: string, options?: Api.RequestOptions) => Promise<any>} */
  async request(path, options = {}) {
    const isPost = options.method?.toUpperCase() === "POST";
    const own = Object.fromEntries(new Headers(options.headers));
    const headers = { ...(isPost && idempotencyKey()), ...own };
    const { content, problem } = await this.send(path, { ...options, headers });
    if (problem) throw new DibsError(problem);
    return content;
  }

  /**
   * Poll until Dibs says yes. The last request is no poll, so Dibs explains its no.
   * @type {(path: string, query: object, options: Api.RequestOptions, timeout: number) => Promise<any>}
   */
  async waitFor(path, query, options, timeout) {
    for await (const answer of this.poll(path, query, options, timeout)) {
      if (!answer.problem) return answer.content;
      const isFinal = answer.nextAt === undefined && answer.problem.code !== "no_matching_message";
      if (isFinal) throw new DibsError(answer.problem);
    }
    return this.request(withQuery(path, query), { ...options, patience: LAST_PATIENCE_MS });
  }

  /**
   * Ask again and again, on a hint or at the pace that Dibs sets.
   * @type {(path: string, query: object, options: Api.RequestOptions, timeout: number) => AsyncGenerator<Answer>}
   */
  async *poll(path, query, options, timeout) {
    const began = now();
    const deadline = began + timeout;
    const watch = new Watch();
    let abandoned;
    try {
      while (now() < deadline) {
        const sent = now();
        const waited = ((sent - began) / 1000).toFixed(1);
        const patience = Math.min(PATIENCE_MS, deadline - sent);
        const asked = withQuery(path, { ...query, waited, watching: watch.isOpen || null });
        const answer = await this.send(asked, { ...options, patience });
        // A caller may drop this iterator without ending it, and a socket keeps Node running.
        if (watch.isInUse) abandoned = setTimeout(() => watch.close(), ABANDONED_MS);
        yield answer;
        clearTimeout(abandoned);
        if (answer.nextAt === undefined) return;
        const time = Math.min(answer.nextAt, deadline);
        if (await watch.pause(answer.watchUrl, time, deadline, options.signal)) {
          await sleepUntil(answer.mayPass ? time : sent + SHORTEST_GAP_MS, options.signal);
        } else if (time === deadline) return;
      }
    } finally {
      clearTimeout(abandoned);
      watch.close();
    }
  }

  /**
   * Ask, and back off from faults for as long as `patience` allows.
   * @type {(path: string, options: Api.RequestOptions) => Promise<Answer>}
   */
  async send(path, { patience = PATIENCE_MS, ...options }) {
    const deadline = now() + patience;
    for (let pause = 500; ; pause = Math.min(pause * 2, 8000)) {
      const answer = await this.#sendOnce(path, options);
      if (!answer.mayPass) return answer;
      // The jitter keeps callers that were refused together from coming back together.
      const nextAt = (answer.nextAt ?? now()) + (pause * (1 + Math.random())) / 2;
      if (nextAt > deadline) return { ...answer, nextAt };
      await sleepUntil(nextAt, options.signal);
    }
  }

  /** @type {(path: string, options: Api.RequestOptions) => Promise<Answer>} */
  async #sendOnce(path, options) {
    const { method, body, signal } = options;
    const oldKey = this.#key;
    const got = oldKey ? { content: { key: oldKey } } : await this.#newKey(signal);
    if (got.problem) return got;
    const { key } = got.content;
    this.#key = key;
    const headers = {
      authorization: `Bearer ${key}`,
      ...(body && { "content-type": "application/json" }),
      ...options.headers,
    };
    const request = { method, headers, body: body && JSON.stringify(body) };
    const answer = await this.#ask(path, request, signal);
    if (answer.problem?.status === 401) {
      this.#key = "";
      if (oldKey) return this.#sendOnce(path, options);
    }
    return answer;
  }

  /** @type {(signal?: AbortSignal) => Promise<Answer>} */
  async #newKey(signal) {
    if (!this.#idTokens) {
      const key = (await within(this.#requestTimeout, signal, () => this.#getKey()))?.trim();
      return key ? { content: { key } } : { problem: NO_KEY, mayPass: true };
    }
    const token = await within(this.#requestTimeout, signal, this.#idTokens);
    if (!token?.content) return token ?? noToken("No OIDC token came in time. Try again.", true);
    const headers = { "content-type": "application/json" };
    const body = JSON.stringify({ token: token.content });
    // A redirect would hand the token to wherever it leads.
    return this.#ask("/v1/keys/exchange", { method: "POST", headers, body, redirect: "error" }, signal);
  }

  /** @type {(path: string, request: RequestInit, signal?: AbortSignal) => Promise<Answer>} */
  async #ask(path, request, signal) {
    const answer = await within(this.#requestTimeout, signal, (signal) =>
      exchange(this.#url + path, { ...request, signal }).catch(() => undefined),
    );
    return answer ?? { problem: UNREACHABLE, mayPass: true };
  }
}

/** @type {(url: string, request: RequestInit) => Promise<Answer>} */
async function exchange(url, request) {
  const began = now();
  const response = await fetch(url, request);
  const { ok, status, headers } = response;
  const content = await response.json().catch(() => null);
  if (ok && !headers.has("dibs-version")) return { problem: NOT_DIBS, mayPass: true };
  if (status === 204) return { content: null };
  /** @type {(from: number, header: string) => number | undefined} */
  const timeAfter = (from, header) => {
    const seconds = Number.parseFloat(headers.get(header) ?? "");
    return seconds >= 0 ? from + seconds * 1000 : undefined;
  };
  const pace = {
    nextAt: timeAfter(began, "dibs-poll-after"),
    watchUrl: headers.get("dibs-watch") ?? undefined,
  };
  if (ok && content) return { content, ...pace };
  const problem = status === 429 ? THROTTLED : content?.code ? content : UNREACHABLE;
  return ok || status === 429 || status >= 500
    ? { problem, mayPass: true, nextAt: timeAfter(now(), "retry-after") }
    : { problem, ...pace };
}

/** So that a resend after a lost reply is the same request. */
const idempotencyKey = () => ({
  "idempotency-key": crypto.getRandomValues(new Uint32Array(4)).join("-"),
});

/** @type {(body: object, signal?: AbortSignal) => Api.RequestOptions} */
export const post = (body, signal) => ({ method: "POST", body, headers: idempotencyKey(), signal });

/** @type {(path: string, query: object) => string} */
export const withQuery = (path, query) =>
  `${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value != null))}`;
