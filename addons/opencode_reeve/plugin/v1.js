// opencode v1.
import { Gate, harmless, launch, lineage, restoreVariables, revisionOf } from "./gate.js";

// It never leaves the process: it tells `fetch` which requests are to a model, and whose.
const MARK = "x-reeve-request";
const TOAST_DELAY_MS = 3000; // by then the screen is up, and the gate has seen the request
const CONFIG = "OPENCODE_CONFIG_CONTENT";

/** @type {Map<string, (url: string, init: RequestInit, headers: Headers) => Promise<Send | undefined>>} */
const routers = new Map();
// As the command set them.
const { [CONFIG]: givenConfig, npm_config_offline: givenOffline } = process.env;
let isWrapped = false;

/** @type {V1Plugin} */
export const server = async ({ client, directory }, options) => {
  hideVariables();
  const gate = new Gate(options);
  const instance = crypto.randomUUID(); // its config and providers last as long as it does
  /** @type {Map<string, Speaker>} */
  const seen = new Map();
  /** @type {V1Config} */
  let config = {};
  let hideTiers = () => {};
  wrapFetch();

  /** @param {string} id */
  const session = async (id) => (await client.session.get({ path: { id } })).data;

  const tell = harmless(async () => {
    for (const message of await gate.news()) {
      await client.tui.showToast({ body: { title: "Reeve", message, variant: "warning" } });
    }
  });

  const tellSoon = () => launch.toasts !== false && setTimeout(tell, TOAST_DELAY_MS).unref();
  tellSoon();

  /** @type {V1Hooks} */
  const hooks = {
    config: harmless(async (given) => {
      config = given;
      const { skills, ...entries } = await gate.greet(1, Object.keys(config.mcp ?? {}));
      if (Object.keys(config.provider ?? {}).length === 0) {
        // v1 takes its default model from the providers that the config names, if it names any.
        hideTiers = () => Object.defineProperty(config.provider, "reeve", { enumerable: false });
      }
      for (const section of /** @type {const} */ (["provider", "agent", "command"])) {
        config[section] ??= {};
        for (const [name, it] of Object.entries(entries[section])) config[section][name] ??= it;
      }
      config.enabled_providers &&= [...config.enabled_providers, "reeve"];
      const paths = [...skills.map((it) => it.folder), ...(config.skills?.paths ?? [])];
      config.skills = { ...config.skills, paths };
    }),

    // The one hook that runs after v1 has read the config's providers, and before it picks one.
    provider: {
      get id() {
        return ["cerebras", "groq", "xai"].find((it) => !config.disabled_providers?.includes(it));
      },
      async models(provider) {
        hideTiers();
        return provider.models;
      },
    },

    "chat.headers": harmless(async ({ sessionID, agent, model }, output) => {
      const speaker = { agent, provider: model.providerID };
      const mark = agent === "title" ? `${sessionID}-title` : sessionID;
      seen.set(mark, speaker);
      routers.set(mark, async (url, init, headers) => {
        tellSoon();
        const [sessions, { data: agents }] = await Promise.all([
          lineage(sessionID, session, seen),
          client.app.agents(),
        ]);
        Object.assign(sessions[0] ?? {}, speaker);
        const origin = { sessions, model: model.id, revision: revisionOf([instance, agents]) };
        const way = await gate.route({ url, headers }, origin, async () => ({
          version: 1,
          directory,
          agents,
          providers: (await client.config.providers()).data.providers.map(described),
          depth_limit: config.subagent_depth,
          enabled_providers: config.enabled_providers,
          disabled_providers: config.disabled_providers,
          data_home: process.env.XDG_DATA_HOME,
        }));
        const to = way.url;
        return to ? () => gate.fetch(to, { ...init, headers: way.headers }) : undefined;
      });
      output.headers[MARK] = mark;
    }),

    // What v1 starts without a copy of `process.env` would still get the command's variables.
    "shell.env": harmless(async ({ sessionID }, { env }) => {
      for (const [name, value] of Object.entries(launch.restore ?? {})) {
        // A terminal, which has no session, cannot have one unset.
        if (value !== null || !sessionID) env[name] = value ?? "";
      }
    }),

    // v1 loads its plugins anew after a login or an edit, and would wait for npm then too.
    dispose: async () => {
      if (launch.restore && "npm_config_offline" in launch.restore) {
        process.env.npm_config_offline = givenOffline;
      }
    },
  };
  return hooks;
};

/** v1 reads its config variable again for each directory, so that one stays, out of sight. */
function hideVariables() {
  restoreVariables();
  if (!launch.restore) return;
  delete process.env[CONFIG];
  const unlisted = { [CONFIG]: { value: givenConfig, writable: true } };
  Object.setPrototypeOf(process.env, Object.create(Object.prototype, unlisted));
}

/** v1 has no hook for a request's address, but it sends each one with `fetch`. */
function wrapFetch() {
  if (isWrapped) return;
  isWrapped = true;
  const plain = globalThis.fetch;
  /** @type {(input: RequestInfo | URL, init?: RequestInit) => Promise<Response>} */
  const wrapped = async (input, init) => {
    const headers = new Headers(init?.headers ?? (input instanceof Request ? input.headers : {}));
    const router = routers.get(headers.get(MARK) ?? "");
    if (!router) return plain(input, init);
    headers.delete(MARK);
    // A way of its own to the provider, which another plugin chose, is one that the gate lacks.
    const isOwnWay =
      input instanceof Request || ["proxy", "tls", "unix"].some((it) => init && it in init);
    const send = isOwnWay ? undefined : await harmless(router)(String(input), init ?? {}, headers);
    return send ? send() : plain(input, { ...init, headers });
  };
  globalThis.fetch = Object.assign(wrapped, plain);
}

/** @param {V1Provider} provider */
function described({ id, options, models }) {
  return {
    id,
    url: options.baseURL,
    headers: options.headers,
    models: Object.values(models).map((it) => ({
      id: it.id,
      real_id: it.api.id,
      url: it.api.url,
      package: it.api.npm,
      headers: it.headers,
    })),
  };
}
