// Requests to the gate. The token stays in this tab, because another program may use the port later.

export class Refused extends Error {}

async function send(path, options = {}) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem("token") ?? ""}` };
  const response = await fetch(`reeve/${path}`, { ...options, headers });
  if (response.ok) return response;
  const { error } = await response.json();
  throw new (response.status === 401 ? Refused : Error)(error.message ?? error);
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
