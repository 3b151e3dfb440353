import { clock, count, el, percent, seconds, show, table, usd } from "./dom.js";

const START = "Start opencode with `reeve run`, and its requests appear here.";
// How stored values are shown. cli/reports.py has the same words.
const ROUTES = { direct: "to raven_seek", carried: "through a subagent", "in place": "digested" };
const OWN_RESPONSES = {
  "reeve/-": "refused by Reeve",
  "reeve/raven": "answered by Reeve",
  "reeve/crew": "answered by Reeve",
};
const modelName = (name) => OWN_RESPONSES[name] ?? name;

export function showSums({ total, periods, models, torn }, days) {
  const tile = (value, label) => el("div", { class: "tile" }, el("b", {}, value), el("span", {}, label));
  show("totals",
    tile(usd(total.cost_usd), total.unpriced ? `spent; ${count(total.unpriced)} with no known price` : "spent"),
    tile(count(total.attempts), torn ? `attempts; ${torn} unreadable lines skipped` : "attempts"),
    tile(count(total.errors), "errors"),
    tile(percent(total.cache_hit), "of input cached"),
    tile(seconds(total.p50_ms), `median latency; p95\u00a0${seconds(total.p95_ms)}`),
    tile(usd(total.raven_net_usd), "saved by Raven, after its cost"));
  const byName = new Map(periods.map((period) => [period.name, period]));
  const series = (key) => periodNames(days).map((name) => [name, byName.get(name)?.[key] ?? 0]);
  show("plots", total.attempts ? [
    plot("Spend", series("cost_usd"), usd),
    plot("Latency, p95", series("p95_ms"), seconds),
    plot("Errors", series("errors"), count, "errors"),
  ] : []);
  show("models", table(
    ["model", "#attempts", "#errors", "#cost", "#cache hit", "#p50", "#p95"],
    models.map((sums) => [modelName(sums.name), count(sums.attempts), count(sums.errors),
      usd(sums.unpriced && !sums.cost_usd ? null : sums.cost_usd),
      percent(sums.cache_hit), seconds(sums.p50_ms), seconds(sums.p95_ms)]),
    "No requests in this period."));
}

function periodNames(days) {
  const two = (number) => String(number).padStart(2, "0");
  return Array.from({ length: days === 1 ? 25 : days }, (_, back) => {
    const at = new Date();
    if (days === 1) at.setHours(at.getHours() - back);
    else at.setDate(at.getDate() - back);
    const day = `${at.getFullYear()}-${two(at.getMonth() + 1)}-${two(at.getDate())}`;
    return days === 1 ? `${day} ${two(at.getHours())}:00` : day;
  }).reverse();
}

function plot(title, points, format, style) {
  const most = Math.max(...points.map(([, value]) => value));
  const bars = points.map(([name, value], at) => {
    const height = most ? (value / most) * 100 : 0;
    return el("rect", { x: at + 0.1, y: 100 - height, width: 0.8, height },
      el("title", {}, `${name}: ${format(value)}`));
  });
  const label = `${title}, at most ${format(most)}`;
  return el("figure", { class: style },
    el("figcaption", {}, el("b", {}, title), el("span", { class: "muted" }, `peak ${format(most)}`)),
    el("svg", { viewBox: `0 0 ${points.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": label }, bars),
    el("footer", {}, el("span", {}, points[0][0]), el("span", {}, points.at(-1)[0])));
}

export function showGates(gates) {
  show("gates", table(
    ["command", "folder", "started", "#process", "#open requests"],
    gates.map(({ command, directory, started, pid, requests, serves_page }) => [
      el("span", { class: "nowrap" }, command, serves_page && el("span", { class: "muted" }, " (serves this page)")),
      el("code", {}, directory), new Date(started * 1000).toLocaleString(), String(pid), count(requests.length)])));
}

export function showExchanges(rows, gates) {
  const open = gates
    .flatMap(({ command, pid, requests }) => requests.map((row) => ({ ...row, gate: `${command}, process ${pid}` })))
    .sort((one, other) => one.ts.localeCompare(other.ts));
  const exchanges = new Map();
  for (const row of [...rows, ...open]) {
    exchanges.set(row.req ?? row, [...(exchanges.get(row.req ?? row) ?? []), row]);
  }
  const sum = (attempts, key) =>
    attempts.some((row) => row[key] != null) ? attempts.reduce((all, row) => all + (row[key] ?? 0), 0) : null;
  show("exchanges", table(
    ["time", "agent", "requested model", "attempts", "#took", "#cost"],
    [...exchanges.values()].slice(-25).reverse().map((attempts) => {
      const last = attempts.at(-1);
      return [el("span", { title: `reeve show ${last.req}` }, clock(last.ts)),
        el("span", { class: "nowrap" }, last.agent ?? last.kind ?? "–"), last.asked ?? "–", attempts.map(attempt),
        seconds(sum(attempts, "latency_ms")), usd(sum(attempts, "cost_usd"))];
    }),
    START));
}

function attempt(row) {
  if (!row.status) {
    return el("div", { class: "running" }, `● ${row.trying ?? "waiting"} `, el("span", { class: "muted" }, row.gate));
  }
  const redirects = (row.redirects ?? []).map(({ tool, route }) => `${tool} ${ROUTES[route] ?? route}`);
  const why = [row.status === "ok" ? null : row.code, row.detail, ...redirects].filter(Boolean).join(" · ");
  return el("div", {}, el("span", { class: row.status }, row.status === "ok" ? "✓ " : "✗ "),
    modelName(`${row.provider}/${row.model ?? "-"}`), " ", el("span", { class: "muted" }, why));
}
