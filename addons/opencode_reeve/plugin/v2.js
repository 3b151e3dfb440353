// opencode v2.
import { Gate, harmless, lineage, restoreVariables, revisionOf } from "./gate.js";

// An agent with nothing of its own, which so comes to hold the rules that the user set for all.
const BLANK = "reeve-blank";

/** @param {V2Context} ctx */
export async function setup(ctx) {
  restoreVariables();
  // A session's shell gets the variables of the screen's process, where this plugin does not run.
  await ctx.shell.hook("create.before", async ({ env }) => restoreVariables(env));
  const gate = new Gate(ctx.options);
  const servers = (await ctx.mcp.list()).data.map((it) => it.name);
  const entries = await gate.greet(2, servers);
  const providers = await addEntries(ctx, entries);

  /** @type {Map<string, Speaker>} */
  const seen = new Map();
  /** @type {Map<string, string>} For a session that runs another's search, that other. */
  const callers = new Map();
  /** @param {string} sessionID */
  const session = (sessionID) => ctx.session.get({ sessionID });

  await ctx.session.hook(
    "http.request",
    harmless(async (event) => {
      const { sessionID, request, model } = event;
      const speaker = { agent: event.agent, provider: model.providerID };
      if (event.kind === "primary") seen.set(sessionID, speaker);
      const [sessions, { data: agents }, { data: available }] = await Promise.all([
        lineage(sessionID, session, seen),
        ctx.agent.list(),
        ctx.provider.list(),
      ]);
      Object.assign(sessions[0] ?? {}, speaker);
      const state = { directory: ctx.location.directory, agents, ...providers };
      const origin = { sessions, model: model.id, revision: revisionOf([state, available]) };
      const way = await gate.route(request, origin, async () => {
        const { data: models } = await ctx.model.list();
        return {
          ...state,
          version: 2,
          providers: available.map((it) => described(it, models)),
          data_home: process.env.XDG_DATA_HOME,
        };
      });
      if (way.bound) callers.set(sessionID, (await session(sessionID)).parentID ?? "");
      if (!way.url) return;
      const body = await request.clone().arrayBuffer();
      event.request = new Request(way.url, { method: request.method, headers: way.headers, body });
    }),
  );

  // Another plugin may overrule the reported rules for the caller alone, so opencode is asked.
  await ctx.permission.hook("evaluate", async (event) => {
    const sessionID = callers.get(event.sessionID);
    if (!sessionID || event.effect !== "allow") return;
    const { action, resources } = event;
    const agent = seen.get(sessionID)?.agent;
    await ctx.permission.assert({ sessionID, agent, action, resources }).catch((error) => {
      Object.assign(event, { effect: "deny", message: String(error?.message ?? error) });
    });
  });
}

/**
 * v2 applies the user's config after a plugin's changes, and would mix the two. So the entries go
 * in again once it has, where the user's own can be seen and left alone.
 * @param {V2Context} ctx
 * @param {Entries} entries
 * @returns {Promise<{known_providers: string[], allowed_providers: string[]}>} kept current
 */
async function addEntries(ctx, entries) {
  /** @type {{known_providers: string[], allowed_providers: string[]}} */
  const providers = { known_providers: [], allowed_providers: [] };
  /** @type {Promise<unknown> | undefined} */
  let settling;
  let isSettled = false;

  /** @param {V2Agents} agents */
  function addAgents(agents) {
    const shared = agents.get(BLANK)?.permissions ?? [];
    for (const [id, { permissions, ...settings }] of Object.entries(entries.agent)) {
      if (agents.get(id)) continue;
      agents.update(id, (it) =>
        Object.assign(it, settings, { permissions: [...shared, ...permissions] }),
      );
    }
  }

  /** @param {V2Providers} draft */
  function addProviders(draft) {
    for (const [id, { models, ...settings }] of Object.entries(entries.provider)) {
      if (draft.get(id)) continue;
      draft.update(id, (it) => Object.assign(it, settings));
      for (const [name, model] of Object.entries(models)) {
        draft.models.update(id, name, (it) => Object.assign(it, model));
      }
    }
  }

  const settle = harmless(async () => {
    isSettled = true;
    settling ??= Promise.all([
      ctx.agent.transform((agents) => {
        addAgents(agents);
        agents.remove(BLANK);
      }),
      ctx.provider.transform((draft) => {
        providers.allowed_providers = draft.list().map((it) => it.provider.id);
        addProviders(draft);
        for (const { provider } of draft.list()) {
          // A WebSocket would pass by the hook.
          if (provider.settings?.transport !== "websocket") continue;
          draft.update(provider.id, (it) => (it.settings = { ...it.settings, transport: "http" }));
        }
      }),
    ]);
    await settling;
  });

  // Until then they stand here, for a command line that names one of them.
  await ctx.agent.transform((agents) => {
    agents.update(BLANK, (it) => Object.assign(it, { mode: "subagent", hidden: true }));
    if (!isSettled) addAgents(agents);
  });
  await ctx.provider.transform((draft) => {
    if (!isSettled) addProviders(draft);
    providers.known_providers = draft.list().map((it) => it.provider.id);
  });
  await ctx.session.hook("prompt", settle);
  void harmless(async () => {
    for await (const _ of ctx.event.subscribe({ types: ["plugin.updated"] })) {
      if ((await ctx.plugin.list()).data.some((it) => it.id === "reeve")) return settle();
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
function described({ id, settings, headers }, models) {
  return {
    id,
    headers,
    models: models
      .filter((it) => it.providerID === id)
      .map((it) => ({
        id: it.id,
        real_id: it.modelID,
        url: it.settings?.baseURL ?? settings?.baseURL,
        package: it.package,
        headers: it.headers,
      })),
  };
}
