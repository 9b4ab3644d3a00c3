// When a waiter opens a socket, and what a hint on it means. client/watching.py has the same rule.

import { now, sleepUntil, within } from "./dibs-time.js";

// A wait that is over this soon pays for no socket.
const SHORT_WAIT_MS = 1000;
const CONNECT_TIMEOUT_MS = 3000;
const FIRST_BACKOFF_MS = 2000;
const LONGEST_BACKOFF_MS = 300_000;
// A socket that has lasted this long was healthy, so the backoff starts again.
const HEALTHY_MS = 60_000;

/** One subject's socket. Without one, a pause is only a pause. */
export class Watch {
  /** @type {WebSocket | undefined} */
  #socket;
  #openedAt = Infinity;
  #nextTry = now() + SHORT_WAIT_MS;
  #backoff = FIRST_BACKOFF_MS;
  #shouldRead = false;
  #wake = () => {};

  get isInUse() {
    return Boolean(this.#socket);
  }

  get isOpen() {
    return this.#socket?.readyState === 1;
  }

  /**
   * Wait until `time` at most. True if there is a reason to read before then.
   * @type {(url: string | undefined, time: number, deadline: number, signal?: AbortSignal) => Promise<boolean>}
   */
  async pause(url, time, deadline, signal) {
    const isWorthIt = now() >= this.#nextTry && deadline - now() > SHORT_WAIT_MS;
    if (url && isWorthIt && !this.#socket) this.#connect(url);
    if (!this.#shouldRead) {
      const woken = new Promise((resolve) => (this.#wake = () => resolve(true)));
      await (this.#socket ? within(time - now(), signal, () => woken) : sleepUntil(time, signal));
    }
    const shouldRead = this.#shouldRead;
    this.#shouldRead = false;
    return shouldRead;
  }

  close() {
    const socket = this.#socket;
    if (!socket) return;
    if (now() - this.#openedAt > HEALTHY_MS) this.#backoff = FIRST_BACKOFF_MS;
    if (this.#openedAt < Infinity) this.#read(); // A hint may have been lost with it.
    this.#socket = undefined;
    this.#openedAt = Infinity;
    socket.onopen = socket.onmessage = socket.onerror = socket.onclose = null;
    socket.close();
  }

  /** @param {string} url */
  #connect(url) {
    try {
      this.#socket = new WebSocket(url);
    } catch {
      this.#nextTry = Infinity; // Node 20 has no WebSocket, and a page's policy may forbid one.
      return;
    }
    const socket = this.#socket;
    const drop = () => {
      if (this.#socket !== socket) return;
      this.close();
      this.#nextTry = now() + (this.#backoff * (1 + Math.random())) / 2;
      this.#backoff = Math.min(this.#backoff * 4, LONGEST_BACKOFF_MS);
    };
    // Unlike a timer, this does not keep Node running.
    AbortSignal.timeout(CONNECT_TIMEOUT_MS).onabort = () => socket.readyState || drop();
    socket.onerror = socket.onclose = drop;
    socket.onmessage = () => this.#read();
    socket.onopen = () => {
      this.#openedAt = now();
      this.#read(); // No hint tells of a change between the last read and now.
    };
  }

  #read() {
    this.#shouldRead = true;
    this.#wake();
  }
}
