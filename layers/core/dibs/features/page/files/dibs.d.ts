// The types of dibs.js. Every number that is a length of time is in milliseconds.

export interface Options {
  /** By default, the Dibs that served this module, or else DIBS_URL. */
  url?: string;
  /** A key, or a function that fetches one and is called again when it expires. By default, DIBS_API_KEY, or else one for the environment's OIDC token. */
  key?: string | (() => string | Promise<string>);
  /** How long one request may take before it is tried again. By default, 15 seconds. */
  requestTimeout?: number;
}

export interface Abortable {
  signal?: AbortSignal;
}

export class Dibs {
  constructor(options?: Options);
  /** Publish, or follow the build that is already doing this work, until it ends. */
  publish(app: string, work?: Work, options?: PublishOptions): Promise<Update>;
  /** Yield each change of a deployment until it ends, and then any other that shipped its work. */
  follow(app: string, id: string, options?: Abortable): AsyncGenerator<Deployment, void>;
  /** Lease an address. If the inbox has only one, wait for a turn. */
  lease(inbox?: string, options?: LeaseOptions): Promise<Lease>;
  /** One call of the API. Resolves to its JSON. */
  request(path: string, options?: RequestOptions): Promise<any>;
}

export interface RequestOptions extends Abortable {
  method?: string;
  body?: object;
  headers?: Record<string, string>;
  /** How long a fault that may pass is tried again. By default, a minute. */
  patience?: number;
}

/** Dibs refused a request, or could not be reached. The message says what to do next. */
export class DibsError extends Error {
  constructor(problem: Problem);
  code: string;
  problem: Problem;
}

export interface Problem {
  code: string;
  detail: string;
  title?: string;
  status?: number;
  field?: string;
  deployment_id?: string;
  /** With `publish_in_progress`: that build began earlier, so later changes are not in it. */
  stale?: boolean;
  /** This is no ordinary skip, so show `detail` to a person. */
  warn?: boolean;
  run_id?: string;
  retry_at?: string;
  window_start?: string;
  window_end?: string;
  window_status?: string;
  retries?: number;
  expires_at?: string;
  near_misses?: NearMiss[];
  /** With `no_matching_message`: the lease had not ended. */
  lease_is_open?: boolean;
  /** With `unauthorized`: this Dibs did not sign the key. */
  not_issued?: boolean;
}

export interface Work {
  slug?: string;
  revision?: string;
  source?: Record<string, unknown>;
  sequence?: number;
  force?: boolean;
  /** With "all", newer work does not replace this while it waits. By default, "latest". */
  queue?: Queue;
  /** How long the build may run before it is stopped, and fails. By default, for ever. */
  timeout?: number;
  /** Who asked. It is kept in the history. */
  requested_by?: string;
  /** Why it is forced, for the event log. */
  reason?: string;
}

export type Queue = "latest" | "all";

export interface PublishOptions extends Abortable {
  /** Called at each change, the last included. */
  onUpdate?: (update: Update) => void;
}

export type Update = Progress | Refusal;

export interface Progress {
  /**
   * "succeeded" only if this work shipped, or work with a higher `sequence` did.
   * "stale" if the build that shipped began before this request, and lacks later changes.
   * "superseded" is the end only once `deployment.finished_at` is set.
   */
  state: Status | "stale";
  deployment: Deployment;
  /** Another request started `deployment`. */
  joined: boolean;
  /** This work was superseded, and `deployment` shipped it or a higher `sequence`. */
  replaced: boolean;
  detail?: undefined;
}

export interface Refusal {
  state: "slug_taken" | "outdated" | "frozen";
  detail: string;
  joined: false;
  deployment?: undefined;
  replaced?: undefined;
}

export type Status =
  "queued" | "building" | "succeeded" | "failed" | "cancelled" | "superseded" | "abandoned";

export interface Deployment {
  id: string;
  app: string;
  status: Status;
  version: number;
  slug: string | null;
  revision: string | null;
  source: Record<string, unknown> | null;
  sequence: number | null;
  built_by: "orchestrator" | "caller";
  fence: number | null;
  phase: string | null;
  url: string | null;
  logs_url: string | null;
  error: string | null;
  cancel_requested: boolean;
  /** Why it may have shipped, although it did not succeed. */
  doubt: "exited_0_when_stopped" | "went_silent" | null;
  ended_by_timeout: boolean;
  superseded_by: string | null;
  /** If it was superseded: the deployment that shipped the same work, or a higher `sequence`. */
  shipped_by: string | null;
  queue: Queue;
  /** Such as "30m". */
  timeout: string | null;
  /** For a rollback: the deployment that it repeats. */
  rollback_to: string | null;
  key_id: string | null;
  /** The name of the key that asked for it. */
  actor: string | null;
  /** If that key is unlisted: what it ends with. */
  key_makers: string[];
  /** The name of whoever cancelled it, or "the revocation of its key". */
  stopped_by: string | null;
  requested_by: string | null;
  /** Why it rolls back or was forced. */
  reason: string | null;
  created_at: string;
  started_at: string | null;
  heartbeat_at: string | null;
  finished_at: string | null;
}

/** One sentence for the person who pressed Publish. Set it as text, never as HTML. */
export function describe(update: Update): string;

export interface LeaseOptions extends Abortable {
  /** How long the lease lasts: milliseconds, or a string such as "30m". By default, ten minutes. */
  duration?: number | string;
  /** How long to wait for a turn at a single address. By default, ten minutes. */
  timeout?: number;
}

export interface Lease {
  id: string;
  inbox: string;
  address: string;
  /** For a single-address inbox: put it in the subject, the body or an X-Dibs-Label header. */
  label: string;
  starts_at: string;
  expires_at: string;
  /** The earliest match. Without one, it rejects with `no_matching_message`, which says why. */
  wait(options?: WaitOptions): Promise<Message>;
  /** Every match so far, oldest first. It waits until there are `atLeast`. */
  messages(options?: Omit<WaitOptions, "after"> & { atLeast?: number }): Promise<Message[]>;
  /** Rejects if there is a match, or one comes `within` this time, or the lease ends first. */
  expectNone(options: Omit<WaitOptions, "timeout"> & { within: number }): Promise<void>;
  /** The message as it was received. */
  raw(message: Message): Promise<Uint8Array>;
  /** The content of the attachment with this name, or at this place in `message.attachments`. */
  attachment(message: Message, which: string | number): Promise<Uint8Array>;
  /** End the lease now. Its mail stays readable for a day. */
  release(): Promise<void>;
}

export interface WaitOptions extends Abortable {
  subject?: string;
  from?: string;
  /** Only mail that came after this message, or the message with this id. */
  after?: Message | string;
  /** By default, a minute. */
  timeout?: number;
}

export interface Message {
  id: string;
  received_at: string;
  from: string;
  recipient: string;
  subject: string;
  text: string;
  html: string | null;
  links: string[];
  /** One-time codes, the likeliest first. */
  codes: string[];
  truncated: boolean;
  headers: { name: string; value: string }[];
  attachments: { name: string | null; content_type: string; size: number; content_id?: string }[];
  anchors: { text: string; url: string }[];
  /** The first link with this in its text, or else in its address. Else it throws the list of links. */
  link(text: string): string;
  /** The likeliest code, or the first that fits `pattern`: its first group, if it has one. */
  code(pattern?: RegExp | string): string;
}

export interface NearMiss {
  reason:
    | "wrong_subject"
    | "wrong_sender"
    | "after_lease"
    | "wrong_label"
    | "wrong_recipient"
    | "before_lease";
  received_at: string;
}
