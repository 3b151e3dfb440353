// Requests to the gate. The token stays in this tab, since another program may get the port later.

export class Refused extends Error {}

async function send(path, options = {}) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem("token") ?? ""}` };
  const reply = await fetch(`reeve/${path}`, { ...options, headers });
  if (reply.ok) return reply;
  const { error } = await reply.json();
  throw new (reply.status === 401 ? Refused : Error)(error.message ?? error);
}

export async function ask(path, body) {
  return (await send(path, body && { method: "POST", body: JSON.stringify(body) })).json();
}

export async function* lines(path, signal) {
  const reader = (await send(path, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const whole = (rest + read.value).split("\n");
    rest = whole.pop();
    yield* whole.map((line) => JSON.parse(line));
  }
}
