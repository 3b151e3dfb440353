import { notify } from "./dom.js";
import { lines, Refused } from "./gate.js";
import { showExchanges, showGates, showSums } from "./overview.js";
import { showRouting } from "./routing.js";
import { showTrees } from "./sessions.js";
import { loadSettings } from "./settings.js";

const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
const main = document.querySelector("main");
let following;

async function follow() {
  following?.abort();
  following = new AbortController();
  const { signal } = following;
  const days = Number(byId("days").value);
  const state = { rows: [], children: [], gates: [] };
  try {
    for await (const part of lines(`feed?days=${days}`, signal)) {
      Object.assign(state, part);
      main.hidden = false;
      byId("login").hidden = true;
      byId("connection").textContent = "";
      if (part.sums) showSums(state.sums, days);
      if (state.sums) showTrees(state.sums.sessions, state.children);
      if (state.now) showRouting(state.now, state.sums?.total);
      if (part.gates) showGates(state.gates);
      showExchanges(state.rows, state.gates);
    }
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof Refused) {
      main.hidden = true;
      byId("login").hidden = false;
      return byId("token").focus();
    }
  }
  byId("connection").textContent = "Reeve is not responding. Trying again…";
  setTimeout(() => signal.aborted || follow(), 2000);
}

function showPage() {
  if (location.hash.startsWith("#token=")) {
    sessionStorage.setItem("token", location.hash.slice("#token=".length));
    history.replaceState(null, "", "#overview");
    follow();
  }
  const links = [...document.querySelector("nav").querySelectorAll("a")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) link.ariaCurrent = link === current ? "page" : null;
  for (const page of main.querySelectorAll("[data-page]")) {
    page.toggleAttribute("hidden", `#${page.getAttribute("data-page")}` !== current.hash);
  }
  notify("");
  if (current.hash === "#settings") loadSettings();
}

const style = document.documentElement.style;
style.colorScheme = localStorage.getItem("reeve-theme") ?? "";
byId("theme").onclick = () => {
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  localStorage.setItem("reeve-theme", style.colorScheme);
};
byId("days").onchange = follow;
byId("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  follow();
  showPage();
};
addEventListener("hashchange", showPage);
showPage();
if (!following) follow();
