// Every text goes in as a text node, so a model's name or an error can never become markup.

export function el(tag, attributes = {}, ...children) {
  const isShape = tag === "svg" || tag === "rect" || tag === "title";
  const made = isShape
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) made.setAttribute(name, value);
  }
  made.append(...children.flat(2).filter((child) => child != null && child !== false));
  return made;
}

// Keeps the keyboard's place: a control with a `data-key` gets the focus back.
export function show(id, ...children) {
  const holder = document.getElementById(id);
  const fresh = el("div", {}, ...children);
  if (fresh.innerHTML === holder.innerHTML) return;
  const key = holder.contains(document.activeElement) && document.activeElement.getAttribute("data-key");
  holder.replaceChildren(...fresh.childNodes);
  if (key) /** @type {HTMLElement} */ (holder.querySelector(`[data-key="${CSS.escape(key)}"]`))?.focus();
}

// A heading that starts with "#" marks a column of numbers.
export function table(headings, rows, whenEmpty) {
  if (!rows.length) return el("p", { class: "empty" }, whenEmpty);
  const style = (at) => ({ class: headings[at].startsWith("#") && "number" });
  return el("table", {},
    el("thead", {}, el("tr", {}, headings.map((text, at) => el("th", style(at), text.replace("#", ""))))),
    el("tbody", {}, rows.map((cells) => el("tr", {}, cells.map((cell, at) => el("td", style(at), cell))))));
}

export function notify(text, isError = false) {
  const notice = document.getElementById("notice");
  notice.textContent = text;
  notice.className = isError ? "error" : "ok";
}

export const usd = (value) =>
  value == null ? "–" : `${value < 0 ? "−" : ""}$${Math.abs(value).toFixed(Math.abs(value) < 1 ? 4 : 2)}`;
export const seconds = (ms) => (ms == null ? "–" : `${(ms / 1000).toFixed(1)} s`);
export const percent = (share) => (share == null ? "–" : `${Math.round(share * 100)}%`);
export const count = (value) => value.toLocaleString();
export const clock = (time) => el("span", { class: "nowrap" }, new Date(time).toLocaleTimeString());
