import { el, notify } from "./dom.js";
import { ask } from "./gate.js";

const form = document.getElementById("editor");

export async function loadSettings() {
  try {
    draw(await ask("settings"));
  } catch (error) {
    form.replaceChildren(el("section", { class: "card problems" }, `The file cannot be edited here: ${error.message}`));
  }
}

function draw(settings) {
  const chains = el("div", {}, Object.entries(settings.chains).map(chainRow));
  const mappings = el("div", {}, Object.entries(settings.chain_for_model).map(mappingRow));
  const policy = el("div", { class: "fields" }, Object.entries(settings.defaults).map(([name, usual]) =>
    el("label", {}, el("code", {}, name), el("input", {
      name, value: name in settings.policy && JSON.stringify(settings.policy[name]), placeholder: JSON.stringify(usual),
    }))));
  form.replaceChildren(
    card("Chains", settings.is_derived
      ? "Your file has no chains, so Reeve chose these from your API keys. Saving writes them to the file."
      : "A chain lists models in the order to try them. Write one provider/model, or @free, on each line.",
      chains, adder("Add a chain", chains, () => chainRow(["", []]))),
    card("Models and tiers", "The chain that a model such as anthropic/* falls back on, or that a tier such as reeve/pro uses.",
      mappings, adder("Add a model", mappings, () => mappingRow(["", ""]))),
    card("Policy", "Timeouts, retries and cooldowns. An empty field uses the default shown in it.", policy),
    el("p", {}, el("button", { class: "primary" }, "Save"), " ",
      el("button", { type: "button", onclick: loadSettings }, "Reload the file"), " ",
      el("span", { class: "muted" }, `Writes ${settings.file}, and keeps its comments.`)));
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      const given = [...policy.querySelectorAll("input")].filter((input) => input.value.trim());
      draw(await ask("settings", {
        version: settings.version,
        chains: pairs(chains, (text) => text.split(/[\s,]+/).filter(Boolean)),
        chain_for_model: pairs(mappings, (text) => text),
        policy: Object.fromEntries(given.map((input) => [input.name, parsed(input.value)])),
      }));
      /** @type {HTMLElement} */ (form.querySelector(".primary")).focus();
      notify("Saved, and in effect.");
    } catch (error) {
      notify(error.message, true);
    }
  };
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text; // the gate's message says which values are valid
  }
}

function pairs(holder, read) {
  const found = [...holder.children].map(({ children: [name, value] }) => [name.value.trim(), read(value.value.trim())]);
  const twice = found.find(([name], at) => found.findIndex(([other]) => other === name) < at);
  if (twice) throw new Error(`"${twice[0]}" is listed twice.`);
  return Object.fromEntries(found);
}

const card = (title, hint, ...rest) =>
  el("section", { class: "card" }, el("h2", {}, title), el("p", { class: "muted" }, hint), rest);
const field = (label, value) => el("input", { "aria-label": label, placeholder: label, value, required: "" });
const row = (...fields) => el("div", { class: "row" }, fields,
  el("button", { type: "button", onclick: (event) => event.target.parentElement.remove() }, "Remove"));
const mappingRow = ([model, chain]) => row(field("model or tier", model), field("its chain", chain));
const chainRow = ([name, targets]) => row(field("chain name", name),
  el("textarea", { "aria-label": `targets of ${name || "the new chain"}`, rows: targets.length + 1, spellcheck: "false" },
    targets.join("\n")));
const adder = (text, holder, make) =>
  el("button", { type: "button", onclick: () => holder.appendChild(make()).firstChild.focus() }, text);
