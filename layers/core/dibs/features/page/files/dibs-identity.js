// Where a Node process with no API key gets the OIDC token that it exchanges for one.

/** @import { Answer } from "./dibs-connection.js" */
/** @typedef {(signal: AbortSignal) => Promise<Answer>} TokenSource Its content is the token. */

// Not a literal, so that a bundler for browsers does not look for it.
const FILE_SYSTEM = ["node", "fs/promises"].join(":");

/** @type {(env: Record<string, string | undefined>) => TokenSource | undefined} */
export function tokenSource(env) {
  const variable = (/** @type {string} */ name) => env[name]?.trim() ?? "";
  const token = variable("DIBS_ID_TOKEN");
  if (token) return async () => ({ content: token });
  const path = variable("DIBS_ID_TOKEN_FILE");
  if (path) return () => read(path);
  const url = variable("ACTIONS_ID_TOKEN_REQUEST_URL");
  if (!url) return undefined;
  const query = new URLSearchParams({ audience: variable("DIBS_AUDIENCE") || "dibs" });
  const headers = { authorization: `Bearer ${variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN")}` };
  return (signal) => askGitHub(`${url}&${query}`, { headers, signal });
}

/**
 * Read for each exchange, since Kubernetes replaces the file before its token expires.
 * @type {(path: string) => Promise<Answer>}
 */
async function read(path) {
  const { readFile } = await import(/* webpackIgnore: true */ /* @vite-ignore */ FILE_SYSTEM);
  try {
    const content = (await readFile(path, "utf8")).trim();
    if (content) return { content };
    return noToken(`${path} is empty. Check what writes to DIBS_ID_TOKEN_FILE.`);
  } catch (/** @type {any} */ error) {
    return noToken(`${path} cannot be read (${error.code}). Check DIBS_ID_TOKEN_FILE.`);
  }
}

/** @type {(url: string, request: RequestInit) => Promise<Answer>} */
async function askGitHub(url, request) {
  const response = await fetch(url, request).catch(() => undefined);
  const content = (await response?.json().catch(() => null))?.value;
  if (content) return { content };
  if (!response || response.status === 429 || response.status >= 500) {
    return noToken("GitHub gave no OIDC token. Try again.", true);
  }
  return noToken(
    `GitHub answered ${response.status}, and gave no OIDC token. Check that the job has the permission \`id-token: write\`.`,
  );
}

/** @type {(detail: string, mayPass?: boolean) => Answer} */
export const noToken = (detail, mayPass = false) => ({ problem: { code: "no_key", detail }, mayPass });
