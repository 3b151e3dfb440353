// The parts of opencode 1.19 and 2.2 that the plugin uses, and the types it shares with the gate.

declare var Bun: { hash(text: string): bigint };
declare var reevePlugin: { fetch: typeof fetch; launch: Launch } | undefined;

interface Launch {
  url?: string;
  key?: string;
  run?: string;
  restore?: Record<string, string | null>;
  crew?: boolean;
  toasts?: boolean;
}

interface Options {
  url?: string;
  token?: string;
}

interface Entries {
  provider: Record<string, { models: Record<string, object> }>;
  agent: Record<string, { permissions: object[] }>;
  command: Record<string, { description: string; template: string }>;
  skills: { folder: string }[];
}

/** The agent and provider that a session is using. */
interface SessionAgent {
  agent: string;
  provider: string;
}

interface RequestOrigin {
  sessions: object[];
  model: string;
  revision: string;
}

interface Session {
  parentID?: string;
  title?: string;
  agent?: string;
  model?: { providerID: string };
  permission?: object[];
  permissions?: object[];
}

type Send = () => Promise<Response>;
type Data<T> = Promise<{ data: T }>;
type Named = Record<string, string>;

interface Toast {
  title: string;
  message: string;
  variant: "warning";
}

interface V1Config {
  provider?: Record<string, object>;
  agent?: Record<string, object>;
  command?: Record<string, object>;
  mcp?: Record<string, object>;
  skills?: { paths?: string[] };
  subagent_depth?: number;
  enabled_providers?: string[];
  disabled_providers?: string[];
}

interface V1Provider {
  id: string;
  options: { baseURL?: string; headers?: Named };
  models: Record<
    string,
    { id: string; api: { id: string; url: string; npm: string }; headers: Named }
  >;
}

interface V1Client {
  app: { agents(): Data<object[]> };
  config: { providers(): Data<{ providers: V1Provider[] }> };
  session: { get(input: { path: { id: string } }): Data<Session> };
  tui: { showToast(input: { body: Toast }): Promise<unknown> };
}

interface V1Hooks {
  config(config: V1Config): Promise<void>;
  provider: { id?: string; models(provider: V1Provider): Promise<object> };
  "chat.headers"(
    input: { sessionID: string; agent: string; model: { providerID: string; id: string } },
    output: { headers: Named },
  ): Promise<void>;
  "shell.env"(input: { sessionID?: string }, output: { env: Named }): Promise<void>;
  dispose(): Promise<void>;
}

type V1Plugin = (
  input: { client: V1Client; directory: string },
  options?: Options,
) => Promise<V1Hooks>;

interface V2Agents {
  get(id: string): { permissions: object[] } | undefined;
  update(id: string, edit: (agent: object) => unknown): void;
  remove(id: string): void;
}

interface V2Provider {
  id: string;
  settings?: { baseURL?: string; transport?: string };
  headers?: Named;
}

interface V2Model extends V2Provider {
  providerID: string;
  modelID: string;
  package?: string;
}

interface V2Providers {
  list(): { provider: V2Provider }[];
  get(id: string): object | undefined;
  update(id: string, edit: (provider: V2Provider) => unknown): void;
  models: { update(provider: string, id: string, edit: (model: object) => unknown): void };
}

interface V2Request {
  sessionID: string;
  agent: string;
  kind: string;
  model: { providerID: string; id: string };
  request: Request;
}

interface V2Permission {
  sessionID: string;
  agent?: string;
  effect?: string;
  action: string;
  resources: string[];
}

interface V2Command {
  name: string;
  description: string;
  execute(input: { sessionID: string; prompt: { text: string }; delivery: string }): Promise<void>;
}

type Transform<Draft> = (edit: (draft: Draft) => void) => Promise<unknown>;

interface V2Context {
  options: Options;
  location: { directory: string };
  agent: { list(): Data<object[]>; transform: Transform<V2Agents> };
  provider: { list(): Data<V2Provider[]>; transform: Transform<V2Providers> };
  model: { list(): Data<V2Model[]> };
  mcp: { list(): Data<{ name: string }[]> };
  plugin: { list(): Data<{ id: string }[]> };
  skill: { transform: Transform<{ add(skill: object): void }> };
  command: { transform: Transform<{ add(command: V2Command): void }> };
  event: { subscribe(input: { types: string[] }): AsyncIterable<unknown> };
  permission: {
    hook(name: "evaluate", hook: (event: V2Permission) => Promise<void>): Promise<unknown>;
    assert(input: V2Permission): Promise<void>;
  };
  shell: {
    hook(name: "create.before", hook: (event: { env: Named }) => Promise<void>): Promise<unknown>;
  };
  session: {
    get(input: { sessionID: string }): Promise<Session>;
    prompt(input: { sessionID: string; text: string; delivery: string }): Promise<unknown>;
    hook(name: "http.request", hook: (event: V2Request) => Promise<void>): Promise<unknown>;
    hook(name: "prompt", hook: () => Promise<void>): Promise<unknown>;
  };
}

interface V2Screen {
  options: Options;
  ui: { toast: { show(toast: Toast): void } };
}
