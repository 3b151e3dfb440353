import { clock, count, el, notify, show, table, usd } from "./dom.js";
import { ask } from "./gate.js";

function button(text, key, path, body, label) {
  const act = () => ask(path, body).then((response) => notify(response.text ?? ""), (error) => notify(error.message, true));
  return el("button", { type: "button", "data-key": key, "aria-label": label, onclick: act }, text);
}

export function showRouting({ cooldowns, tiers, free, uses_free, raven, problems }, total) {
  show("problems", problems.length > 0 &&
    el("section", { class: "card problems" }, el("h2", {}, "Problems to fix"), problems.join("\n")));
  show("cooldowns", table(["model or key", "reason", "until", ""],
    cooldowns.map(({ id, what, reason, until }) =>
      [what, reason, clock(until * 1000), button("Clear", id, "clear-cooldown", { id }, `Clear ${what}`)]),
    "No cooldowns. A model that fails is listed here, and is tried last until its cooldown ends."));
  show("tiers", table(["tier", "chain", "models, in order"],
    tiers.map(({ id, chain, targets }) => [id, chain ?? "–", targets.join(" → ") || "none: add its chain in Settings"])));
  show("free", table(["model", "#failures in a row", "cooldown until"],
    free.map(([ref, failures, until]) => [ref, failures, until * 1000 > Date.now() ? clock(until * 1000) : "–"]),
    uses_free ? "No free model is known. The free pool needs an OpenRouter key."
      : "Off. Put @free in a chain to use free models, which may train on your prompts."));
  const turn = raven.enabled ? "off" : "on";
  show("raven",
    el("p", {}, `Raven shortens long search results. It is ${raven.enabled ? "on" : "off"}, `,
      `and uses ${raven.model ?? "a small model from the requested model's provider"}. `,
      total && `In this period it cut ${count(total.raven_bytes)} bytes, and saved ${usd(total.raven_net_usd)} after its own cost.`),
    button(`Turn ${turn}`, "raven", "raven", { words: [turn] }));
}
