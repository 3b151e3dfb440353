// The connection to the gate, for both versions of opencode.
import { readFile } from "node:fs/promises";

// A gate that is starting, or restarting, holds a request until it is up.
const GATE_TIMEOUT_MS = 30_000;
const NO_GATE = "The gate does not answer, so requests go straight to their providers.";

// v2 evaluates this module afresh for each directory, and by then the variable is gone.
globalThis.reevePlugin ??= {
  fetch: globalThis.fetch,
  launch: JSON.parse(process.env.REEVE_PLUGIN ?? "{}"),
};
const shared = globalThis.reevePlugin;

/** @type {Launch} What the `reeve` command passed to this plugin. */
export const launch = shared.launch;
launch.run ??= crypto.randomUUID();

/** Undoes the command's changes to the environment, for the programs that opencode starts. */
export function restoreVariables(env = process.env) {
  for (const [name, value] of Object.entries(launch.restore ?? {})) {
    if (value === null) delete env[name];
    else env[name] = value;
  }
}

/**
 * A hook that throws would fail the user's turn.
 * @template {unknown[]} A, R
 * @param {(...given: A) => Promise<R>} hook
 * @returns {(...given: A) => Promise<R | undefined>}
 */
export function ignoringErrors(hook) {
  return (...given) => hook(...given).catch(() => undefined);
}

export class Gate {
  #url;
  #tokenFile;
  /** @type {Record<string, string>} */
  #login = {};
  /** @type {Set<string>} */
  #shown = new Set();

  /** @param {Options} [options] those of `reeve env`, for a gate that the user started */
  constructor(options = {}) {
    const url = new URL(launch.url ?? options.url ?? "");
    if (url.username) {
      const login = Buffer.from(decodeURIComponent(`${url.username}:${url.password}`));
      this.#login = { "proxy-authorization": `Basic ${login.toString("base64")}` };
    }
    this.#url = url.origin;
    this.#tokenFile = options.token ?? "";
  }

  /**
   * Reeve's entries for opencode's config.
   * @param {1 | 2} version
   * @param {string[]} servers the MCP servers
   * @returns {Promise<Entries>}
   */
  greet(version, servers) {
    return this.#call("greeting", { version, servers, crew: launch.crew });
  }

  /**
   * Where a model request is to go. Without `url`, straight to its provider.
   * @param {{url: string, headers: Headers}} request
   * @param {RequestOrigin} origin
   * @param {() => Promise<object>} report called only if the gate lacks it
   * @returns {Promise<{url?: string, headers: Headers, bound?: boolean}>}
   */
  async route(request, origin, report) {
    // Enough to tell the kind of credential, and no more of it.
    const credential = request.headers.get("authorization")?.slice(0, 17);
    const question = { ...origin, url: request.url, credential };
    let answer = await this.#call("route", question);
    if (answer.needs_report)
      answer = await this.#call("route", { ...question, report: await report() });
    const headers = new Headers([...request.headers, ...Object.entries(this.#login)]);
    return { url: answer.path && this.#url + answer.path, headers, bound: answer.bound };
  }

  /** @returns {Promise<string[]>} the notices that the user has not seen yet */
  async newNotices() {
    /** @type {{notices: string[]}} */
    const { notices } = await this.#call("notices", {}).catch(() => ({ notices: [NO_GATE] }));
    return notices.filter((notice) => !this.#shown.has(notice) && this.#shown.add(notice));
  }

  /**
   * `fetch` that bypasses the user's own proxy, which must not get requests meant for loopback.
   * @param {string} url
   * @param {RequestInit} init
   */
  fetch(url, init) {
    const before = process.env.no_proxy;
    process.env.no_proxy = "*"; // Bun reads it before the call returns
    try {
      return shared.fetch(url, init);
    } finally {
      process.env.no_proxy = before ?? "";
      if (before === undefined) delete process.env.no_proxy;
    }
  }

  /**
   * @param {string} name
   * @param {object} body
   */
  async #call(name, body) {
    const key = launch.key ?? (await readFile(this.#tokenFile, "utf8")).trim();
    const response = await this.fetch(`${this.#url}/reeve/${name}`, {
      method: "POST",
      headers: { authorization: `Bearer ${key}`, ...this.#login },
      body: JSON.stringify({ ...body, run: launch.run, gate: this.#url }),
      signal: AbortSignal.timeout(GATE_TIMEOUT_MS),
    });
    if (!response.ok) throw new Error(`the gate answered ${response.status}`);
    return response.json();
  }
}

/**
 * A session and its ancestors, each with the agent and provider that it last used.
 * @param {string} id
 * @param {(id: string) => Promise<Session>} get
 * @param {Map<string, SessionAgent>} lastAgents
 */
export async function withAncestors(id, get, lastAgents) {
  const sessions = [];
  for (let /** @type {string | undefined} */ at = id; at; ) {
    const session = await get(at);
    const stored = { agent: session.agent, provider: session.model?.providerID };
    const rules = session.permission ?? session.permissions;
    sessions.push({ ...(lastAgents.get(at) ?? stored), title: session.title, rules });
    at = session.parentID;
  }
  return sessions;
}

/**
 * A hash of a project's agents and providers, so that only a change is reported.
 * @param {unknown} state
 */
export function revisionOf(state) {
  return Bun.hash(JSON.stringify(state)).toString(36);
}
