// opencode v1.
import {
  Gate,
  ignoringErrors,
  launch,
  withAncestors,
  restoreVariables,
  revisionOf,
} from "./gate.js";

// Tells the wrapped `fetch` which session a model request is from. It never leaves the process.
const ROUTER_HEADER = "x-reeve-request";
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
  /** @type {Map<string, SessionAgent>} */
  const lastAgents = new Map();
  /** @type {V1Config} */
  let config = {};
  let hideTiers = () => {};
  wrapFetch();

  /** @param {string} id */
  const session = async (id) => (await client.session.get({ path: { id } })).data;

  const showNotices = ignoringErrors(async () => {
    for (const message of await gate.newNotices()) {
      await client.tui.showToast({ body: { title: "Reeve", message, variant: "warning" } });
    }
  });

  const showNoticesSoon = () =>
    launch.toasts !== false && setTimeout(showNotices, TOAST_DELAY_MS).unref();
  showNoticesSoon();

  /** @type {V1Hooks} */
  const hooks = {
    config: ignoringErrors(async (given) => {
      config = given;
      const { skills, ...entries } = await gate.greet(1, Object.keys(config.mcp ?? {}));
      if (Object.keys(config.provider ?? {}).length === 0) {
        // v1 takes its default model from the providers that the config names, if it names any.
        hideTiers = () => Object.defineProperty(config.provider, "reeve", { enumerable: false });
      }
      for (const section of /** @type {const} */ (["provider", "agent", "command"])) {
        config[section] ??= {};
        for (const [name, entry] of Object.entries(entries[section])) {
          config[section][name] ??= entry;
        }
      }
      config.enabled_providers &&= [...config.enabled_providers, "reeve"];
      const paths = [...skills.map((skill) => skill.folder), ...(config.skills?.paths ?? [])];
      config.skills = { ...config.skills, paths };
    }),

    // The one hook that runs after v1 has read the config's providers, and before it picks one.
    provider: {
      get id() {
        return ["cerebras", "groq", "xai"].find((id) => !config.disabled_providers?.includes(id));
      },
      async models(provider) {
        hideTiers();
        return provider.models;
      },
    },

    "chat.headers": ignoringErrors(async ({ sessionID, agent, model }, output) => {
      const current = { agent, provider: model.providerID };
      const routerKey = agent === "title" ? `${sessionID}-title` : sessionID;
      lastAgents.set(routerKey, current);
      routers.set(routerKey, async (url, init, headers) => {
        showNoticesSoon();
        const [sessions, { data: agents }] = await Promise.all([
          withAncestors(sessionID, session, lastAgents),
          client.app.agents(),
        ]);
        Object.assign(sessions[0] ?? {}, current);
        const origin = { sessions, model: model.id, revision: revisionOf([instance, agents]) };
        const route = await gate.route({ url, headers }, origin, async () => ({
          version: 1,
          directory,
          agents,
          providers: (await client.config.providers()).data.providers.map(providerReport),
          depth_limit: config.subagent_depth,
          enabled_providers: config.enabled_providers,
          disabled_providers: config.disabled_providers,
          data_home: process.env.XDG_DATA_HOME,
        }));
        const to = route.url;
        return to ? () => gate.fetch(to, { ...init, headers: route.headers }) : undefined;
      });
      output.headers[ROUTER_HEADER] = routerKey;
    }),

    // Programs that v1 starts without copying `process.env` would get the command's variables.
    "shell.env": ignoringErrors(async ({ sessionID }, { env }) => {
      for (const [name, value] of Object.entries(launch.restore ?? {})) {
        // A terminal, which has no session, cannot have a variable unset.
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

/** v1 reads its config variable again for each directory, so it is hidden rather than removed. */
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
    const router = routers.get(headers.get(ROUTER_HEADER) ?? "");
    if (!router) return plain(input, init);
    headers.delete(ROUTER_HEADER);
    // The gate could not reproduce a proxy, TLS setting or socket that another plugin chose.
    const hasOwnTransport =
      input instanceof Request || ["proxy", "tls", "unix"].some((option) => init && option in init);
    const send = hasOwnTransport
      ? undefined
      : await ignoringErrors(router)(String(input), init ?? {}, headers);
    return send ? send() : plain(input, { ...init, headers });
  };
  globalThis.fetch = Object.assign(wrapped, plain);
}

/** @param {V1Provider} provider */
function providerReport({ id, options, models }) {
  return {
    id,
    url: options.baseURL,
    headers: options.headers,
    models: Object.values(models).map((model) => ({
      id: model.id,
      real_id: model.api.id,
      url: model.api.url,
      package: model.api.npm,
      headers: model.headers,
    })),
  };
}
