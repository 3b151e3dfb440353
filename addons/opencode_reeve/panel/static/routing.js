import { clock, count, el, notify, show, table, usd } from "./dom.js";
import { ask } from "./gate.js";

function button(text, key, path, body, label) {
  const act = () => ask(path, body).then((reply) => notify(reply.text ?? ""), (error) => notify(error.message, true));
  return el("button", { type: "button", "data-key": key, "aria-label": label, onclick: act }, text);
}

export function showRouting({ cooldowns, tiers, free, uses_free, raven, problems }, total) {
  show("problems", problems.length > 0 &&
    el("section", { class: "card problems" }, el("h2", {}, "To mend"), problems.join("\n")));
  show("cooldowns", table(["what", "why", "until", ""],
    cooldowns.map(({ id, what, reason, until }) =>
      [what, reason, clock(until * 1000), button("Clear", id, "clear-cooldown", { id }, `Clear ${what}`)]),
    "Nothing is cooling. A target that fails rests here, while the next one serves."));
  show("tiers", table(["tier", "chain", "targets"],
    tiers.map(({ id, chain, targets }) => [id, chain ?? "–", targets.join(" → ") || "none: add its chain in Settings"])));
  show("free", table(["model", "#failures in a row", "rests until"],
    free.map(([ref, failures, until]) => [ref, failures, until * 1000 > Date.now() ? clock(until * 1000) : "–"]),
    uses_free ? "No free model is known. The lane needs an OpenRouter key."
      : "Off. Put @free in a chain to use free models, which may train on your prompts."));
  const turn = raven.enabled ? "off" : "on";
  show("raven",
    el("p", {}, `Raven is ${raven.enabled ? "on" : "off"}, with ${raven.model ?? "a small model of each caller's provider"}. `,
      total && `In this period it kept out ${count(total.raven_bytes)} bytes, and saved ${usd(total.raven_net_usd)} net.`),
    button(`Turn ${turn}`, "raven", "raven", { words: [turn] }));
}
