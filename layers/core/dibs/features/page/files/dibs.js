// Publishes apps and leases inboxes, in a browser or in Node. No dependencies, and no build step.
// dibs.d.ts describes each export, and docs/javascript.md shows their use.
// Import only this file: the dibs-*.js beside it are its parts, and may change.

import { FUNCTION, MS, OBJECT, PATH, SIGNAL, TEXT } from "./dibs-arguments.js";
import { check, checked, either } from "./dibs-arguments.js";
import { Connection } from "./dibs-connection.js";
import { tokenSource } from "./dibs-identity.js";
import { lease } from "./dibs-leases.js";
import { follow, publish } from "./dibs-publishes.js";

export { DibsError } from "./dibs-connection.js";
export { describe } from "./dibs-publishes.js";

/** @import * as Api from "./dibs.js" */

const HERE = import.meta.url;
const SERVED_BY = HERE.startsWith("http") ? new URL("..", HERE).href : undefined;
const ENV = globalThis.process?.env ?? {};
const CLIENT_OPTIONS = { url: TEXT, key: either(TEXT, FUNCTION), requestTimeout: MS };
const REQUEST_OPTIONS = { method: TEXT, body: OBJECT, headers: OBJECT, patience: MS, signal: SIGNAL };

/** @implements {Api.Dibs} */
export class Dibs {
  #connection;

  /** @param {Api.Options} [options] */
  constructor(options) {
    const {
      url = SERVED_BY ?? ENV.DIBS_URL,
      key = ENV.DIBS_API_KEY?.trim() ?? "",
      requestTimeout = 15_000,
    } = checked("new Dibs(…)", options, CLIENT_OPTIONS);
    if (!url || !/^(https?:\/)?\//i.test(url.trim())) {
      throw new TypeError(
        "Set DIBS_URL or `url` to the URL that `dibs init` or `dibs dev` printed.",
      );
    }
    const idTokens = key ? undefined : tokenSource(ENV);
    if (!key && !idTokens) {
      throw new TypeError(
        "Set DIBS_API_KEY or `key` to a key from `dibs key create`. To use a trust rule, set DIBS_ID_TOKEN or DIBS_ID_TOKEN_FILE, or give a GitHub job the permission `id-token: write`.",
      );
    }
    this.#connection = new Connection({ url, key, requestTimeout }, idTokens);
  }

  /** @type {Api.Dibs["publish"]} */
  publish(app, work, options) {
    return publish(this.#connection, app, work, options);
  }

  /** @type {Api.Dibs["follow"]} */
  follow(app, id, options) {
    return follow(this.#connection, app, id, options);
  }

  /** @type {Api.Dibs["lease"]} */
  lease(inbox, options) {
    return lease(this.#connection, inbox, options);
  }

  /** @type {Api.Dibs["request"]} */
  async request(path, options) {
    check('request("/v1/apps")', "path", path, PATH);
    return this.#connection.request(path, checked("request(path, …)", options, REQUEST_OPTIONS));
  }
}
