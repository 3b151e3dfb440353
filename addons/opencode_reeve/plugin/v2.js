// opencode v2.
import { Gate, ignoringErrors, withAncestors, restoreVariables, revisionOf } from "./gate.js";

// An agent with no settings. v2 gives it the user's global permission rules, so they can be read.
const BLANK_AGENT = "reeve-blank";

/** @param {V2Context} ctx */
export async function setup(ctx) {
  restoreVariables();
  // A session's shell gets the variables of the screen's process, where this plugin does not run.
  await ctx.shell.hook("create.before", async ({ env }) => restoreVariables(env));
  const gate = new Gate(ctx.options);
  const servers = (await ctx.mcp.list()).data.map((server) => server.name);
  const entries = await gate.greet(2, servers);
  const providers = await addEntries(ctx, entries);

  /** @type {Map<string, SessionAgent>} */
  const lastAgents = new Map();
  /** @type {Map<string, string>} For a subagent that runs a redirected search, its parent. */
  const callers = new Map();
  /** @param {string} sessionID */
  const session = (sessionID) => ctx.session.get({ sessionID });

  await ctx.session.hook(
    "http.request",
    ignoringErrors(async (event) => {
      const { sessionID, request, model } = event;
      const current = { agent: event.agent, provider: model.providerID };
      if (event.kind === "primary") lastAgents.set(sessionID, current);
      const [sessions, { data: agents }, { data: available }] = await Promise.all([
        withAncestors(sessionID, session, lastAgents),
        ctx.agent.list(),
        ctx.provider.list(),
      ]);
      Object.assign(sessions[0] ?? {}, current);
      const state = { directory: ctx.location.directory, agents, ...providers };
      const origin = { sessions, model: model.id, revision: revisionOf([state, available]) };
      const route = await gate.route(request, origin, async () => {
        const { data: models } = await ctx.model.list();
        return {
          ...state,
          version: 2,
          providers: available.map((provider) => providerReport(provider, models)),
          data_home: process.env.XDG_DATA_HOME,
        };
      });
      if (route.bound) callers.set(sessionID, (await session(sessionID)).parentID ?? "");
      if (!route.url) return;
      const body = await request.clone().arrayBuffer();
      event.request = new Request(route.url, {
        method: request.method,
        headers: route.headers,
        body,
      });
    }),
  );

  // Another plugin may overrule the reported rules for the caller alone, so opencode is asked.
  await ctx.permission.hook("evaluate", async (event) => {
    const sessionID = callers.get(event.sessionID);
    if (!sessionID || event.effect !== "allow") return;
    const { action, resources } = event;
    const agent = lastAgents.get(sessionID)?.agent;
    await ctx.permission.assert({ sessionID, agent, action, resources }).catch((error) => {
      Object.assign(event, { effect: "deny", message: String(error?.message ?? error) });
    });
  });
}

/**
 * v2 applies the user's config after a plugin's changes, and would mix the two. So the entries are
 * added again afterwards, when the user's own are visible and can be left alone.
 * @param {V2Context} ctx
 * @param {Entries} entries
 * @returns {Promise<{known_providers: string[], allowed_providers: string[]}>} kept current
 */
async function addEntries(ctx, entries) {
  /** @type {{known_providers: string[], allowed_providers: string[]}} */
  const providers = { known_providers: [], allowed_providers: [] };
  /** @type {Promise<unknown> | undefined} */
  let addingAgain;
  let isConfigApplied = false;

  /** @param {V2Agents} agents */
  function addAgents(agents) {
    const shared = agents.get(BLANK_AGENT)?.permissions ?? [];
    for (const [id, { permissions, ...settings }] of Object.entries(entries.agent)) {
      if (agents.get(id)) continue;
      agents.update(id, (agent) =>
        Object.assign(agent, settings, { permissions: [...shared, ...permissions] }),
      );
    }
  }

  /** @param {V2Providers} draft */
  function addProviders(draft) {
    for (const [id, { models, ...settings }] of Object.entries(entries.provider)) {
      if (draft.get(id)) continue;
      draft.update(id, (provider) => Object.assign(provider, settings));
      for (const [name, model] of Object.entries(models)) {
        draft.models.update(id, name, (target) => Object.assign(target, model));
      }
    }
  }

  const addAgain = ignoringErrors(async () => {
    isConfigApplied = true;
    addingAgain ??= Promise.all([
      ctx.agent.transform((agents) => {
        addAgents(agents);
        agents.remove(BLANK_AGENT);
      }),
      ctx.provider.transform((draft) => {
        providers.allowed_providers = draft.list().map(({ provider }) => provider.id);
        addProviders(draft);
        for (const { provider } of draft.list()) {
          // A WebSocket would bypass the hook.
          if (provider.settings?.transport !== "websocket") continue;
          draft.update(
            provider.id,
            (own) => (own.settings = { ...own.settings, transport: "http" }),
          );
        }
      }),
    ]);
    await addingAgain;
  });

  // Until then they are added here, in case the command line names one of them.
  await ctx.agent.transform((agents) => {
    agents.update(BLANK_AGENT, (agent) => Object.assign(agent, { mode: "subagent", hidden: true }));
    if (!isConfigApplied) addAgents(agents);
  });
  await ctx.provider.transform((draft) => {
    if (!isConfigApplied) addProviders(draft);
    providers.known_providers = draft.list().map(({ provider }) => provider.id);
  });
  await ctx.session.hook("prompt", addAgain);
  void ignoringErrors(async () => {
    for await (const _ of ctx.event.subscribe({ types: ["plugin.updated"] })) {
      if ((await ctx.plugin.list()).data.some(({ id }) => id === "reeve")) return addAgain();
    }
  })();

  await ctx.skill.transform((skills) => {
    for (const skill of entries.skills) skills.add(skill);
  });
  await ctx.command.transform((commands) => {
    for (const [name, { description, template }] of Object.entries(entries.command)) {
      commands.add({
        name,
        description,
        execute: async ({ sessionID, prompt, delivery }) => {
          const text = template.replace("$ARGUMENTS", () => prompt.text);
          await ctx.session.prompt({ ...prompt, sessionID, text, delivery });
        },
      });
    }
  });
  return providers;
}

/**
 * @param {V2Provider} provider
 * @param {V2Model[]} models
 */
function providerReport({ id, settings, headers }, models) {
  return {
    id,
    headers,
    models: models
      .filter((model) => model.providerID === id)
      .map((model) => ({
        id: model.id,
        real_id: model.modelID,
        url: model.settings?.baseURL ?? settings?.baseURL,
        package: model.package,
        headers: model.headers,
      })),
  };
}
